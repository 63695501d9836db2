"""The Detector interface: audio in, the times of speech out."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from jaxtyping import Float

from fewvox.audio.activity import spans_of
from fewvox.audio.conditioning import MARGIN_SECONDS
from fewvox.audio.speech import find_speech
from fewvox.interfaces.plugin import Plugin


class Detector(Plugin):
    """A voice activity detector. Its spans set a clip's level and seconds of speech, and all but
    a margin on each side of them is cut out before any feature is extracted."""

    margin_seconds: ClassVar[float] = MARGIN_SECONDS
    """How much is kept on each side of a span."""
    in_processes: ClassVar[bool] = False
    """Whether it may run on the CPU in the processes that decode a large job for an accelerator.
    Its class must then be in an installed package."""

    @abstractmethod
    def detect(
        self, samples: Float[np.ndarray, " samples"], sample_rate: int
    ) -> Float[np.ndarray, "spans 2"]:
        """The start and end of each stretch of speech, in seconds from the first sample.

        The samples are one whole clip, mono, at any level and at any rate from 4 kHz. If there is
        no speech, return no spans or raise `NoSpeechError`. It runs on the host, on several
        threads at once: use `fewvox.compiled` for a network.
        """

    def detect_overlap(
        self, samples: Float[np.ndarray, " samples"], sample_rate: int
    ) -> Float[np.ndarray, "spans 2"]:
        """Likewise, the stretches in which several people speak at once. Diarization marks a second
        voice there. By default there are none."""
        return np.zeros((0, 2))

    def for_conversation(self) -> Detector:
        """The variant for diarization, which must hear everyone and not only the nearest voice."""
        return self

    def fingerprint(self) -> str | None:
        """A hash of any file that the spans depend on, such as the weights."""
        return None


class EnergyDetector(Detector):
    """Finds speech by its energy above the background. Refuses tones, clicks and steady noise."""

    def detect(
        self, samples: Float[np.ndarray, " samples"], sample_rate: int
    ) -> Float[np.ndarray, "spans 2"]:
        """The runs of 10 ms blocks that are 6 dB above the noise and within 32 dB of the peak."""
        activity, _ = find_speech(np.ascontiguousarray(samples, np.float32), sample_rate)
        return spans_of(activity.blocks, sample_rate)
