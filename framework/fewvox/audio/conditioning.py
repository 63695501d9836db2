"""The conditioning that makes gain, offset and silence irrelevant to every recipe."""

import hashlib
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import soxr

from fewvox.audio.activity import BLOCK_SECONDS, spans_of
from fewvox.audio.bandwidth import is_narrowband
from fewvox.audio.cutting import GatheredCut, cut_clips
from fewvox.audio.recording import BLOCK_FRAMES, ArrayRecording
from fewvox.audio.speech import find_speech
from fewvox.core.bands import TELEPHONE_RATE, Band
from fewvox.core.clips import Clip, as_samples
from fewvox.core.errors import InputError

SPEECH_LEVEL = 0.05
"""The RMS of the active speech in conditioned audio."""

MARGIN_SECONDS = 0.3
"""The silence kept on each side of speech, unless a detector has a margin of its own."""

_SHORTEST_CONSTANT_RUN = 8
_SIGNATURE_SAMPLES, _SIGNATURE_RANKS = 256, 12


class Detect(NamedTuple):
    """A detector, as conditioning needs it."""

    spans: Callable[[np.ndarray, int], np.ndarray]
    """From mono samples and their rate to the start and end of each stretch of speech, in seconds,
    as `Detector.detect` gives them."""
    margin_seconds: float = MARGIN_SECONDS


@dataclass(frozen=True, slots=True)
class Facts:
    """Measurements of a decoded clip."""

    duration: float
    """Seconds, before silence is trimmed."""
    speech_seconds: float
    narrowband: bool
    """Whether the recording has nothing above about 4 kHz, as on a telephone."""
    clipped: float
    """The share of samples at full scale."""
    digest: str
    """A hash of the decoded samples: equal for two copies of a take."""
    signature: int
    """A hash that also survives a change of gain, offset or sample format."""
    snr_db: float
    """The level of the speech above that of the quietest twentieth of the recording."""

    @property
    def band(self) -> Band:
        """The widest band that the clip has."""
        return Band.TELEPHONE if self.narrowband else Band.WIDE


@dataclass(frozen=True, slots=True, eq=False)
class Audio(Facts):
    """A clip's conditioned samples, with measurements of the recording that they came from."""

    samples: np.ndarray = field(repr=False)
    """Mono float32, without offset or long silences, with the speech at `SPEECH_LEVEL`."""
    sample_rate: int
    _speech: tuple[np.ndarray, int, int] = field(repr=False)  # blocks, first sample, rate

    @property
    def spans(self) -> np.ndarray:
        """The start and end of each stretch of speech, in seconds from the start of the clip."""
        blocks, first, rate = self._speech
        return spans_of(blocks, rate) + first / rate

    def resampled(self, rate: int) -> "Audio":
        """The same audio at another rate. The other fields still describe the recording."""
        if rate == self.sample_rate:
            return self
        samples = soxr.resample(self.samples, self.sample_rate, rate)
        return replace(self, samples=samples, sample_rate=rate)

    def in_band(self, band: Band) -> "Audio":
        """The same audio, at 8 kHz for the telephone band."""
        return self.resampled(TELEPHONE_RATE) if band == Band.TELEPHONE else self


def condition(samples: np.ndarray, sample_rate: int, detect: Detect | None = None) -> Audio:
    """Conditions a copy of an array. Raises `NoSpeechError` if it holds no speech."""
    recording = ArrayRecording(as_samples(samples), sample_rate)
    [(_, cut)] = cut_clips(recording, [(0, Clip("array"))], sample_rate)
    if isinstance(cut, InputError):
        raise cut
    return condition_cut(cut, sample_rate, detect)


def condition_cut(cut: GatheredCut, rate: int, detect: Detect | None) -> Audio:
    """Conditions a cut's samples in place, so that a long recording is held only once."""
    decoded = cut.samples
    digest, signature = _digest(decoded), _signature(decoded)
    samples = decoded[(first := _constant_run(decoded)) :]
    samples = samples[: len(samples) - _constant_run(samples[::-1])]
    samples -= np.add.reduce(samples) / max(len(samples), 1)
    spans = detect.spans(samples, rate) if detect and len(samples) else None
    activity, glance = find_speech(samples, rate, spans)
    narrowband = cut.is_narrowband or is_narrowband(samples, rate, activity, glance)
    block = round(BLOCK_SECONDS * rate)
    margin = round((detect.margin_seconds if detect else MARGIN_SECONDS) / BLOCK_SECONDS)
    samples = _shorten_silences(samples, activity.blocks, block, margin)
    samples *= SPEECH_LEVEL / activity.level
    return Audio(
        # A view would keep all the trimmed silence alive.
        samples=samples.copy() if 2 * len(samples) < len(decoded) else samples,
        sample_rate=rate,
        duration=len(decoded) / rate,
        speech_seconds=len(activity.blocks) * block / rate,
        narrowband=narrowband,
        clipped=cut.converter.clipped,
        digest=digest,
        signature=signature,
        snr_db=round(10 * math.log10(activity.level**2 / activity.floor), 1),
        _speech=(activity.blocks, first, rate),
    )


def _digest(samples: np.ndarray) -> str:
    """A CRC of each quarter: 128 bits, several times faster than a cryptographic hash."""
    size = len(samples) // 4 + 1
    return "".join(f"{zlib.crc32(samples[i * size : (i + 1) * size].data):08x}" for i in range(4))


def _signature(samples: np.ndarray) -> int:
    """Hashes the length, and which of some evenly spaced samples are highest, in their order."""
    picked = samples[:: len(samples) // _SIGNATURE_SAMPLES + 1]
    highest = (-picked).argsort(kind="stable")[:_SIGNATURE_RANKS]
    marks = len(samples).to_bytes(8) + highest.astype(np.uint8).tobytes()
    return int.from_bytes(hashlib.blake2b(marks, digest_size=7).digest())


def _constant_run(samples: np.ndarray) -> int:
    """The length of the digital silence, at any offset, with which `samples` starts."""
    if len(set(samples[:_SHORTEST_CONSTANT_RUN].tolist())) != 1:
        return 0
    for start in range(0, len(samples), BLOCK_FRAMES):
        differs = samples[start : start + BLOCK_FRAMES] != samples[0]
        if differs[first := int(differs.argmax())]:
            return start + first
    return len(samples)


def _shorten_silences(
    samples: np.ndarray, active: np.ndarray, block: int, margin: int
) -> np.ndarray:
    """Keep a margin around the active blocks, moving later speech back over what is dropped."""
    gaps = (active[1:] - active[:-1] > 2 * margin + 1).nonzero()[0].tolist()
    starts = [max(int(active[i + 1]) - margin, 0) * block for i in [-1, *gaps]]
    stops = [(int(active[i]) + 1 + margin) * block for i in [*gaps, -1]]
    end = stops[0]
    for start, stop in zip(starts[1:], stops[1:], strict=True):
        stretch = samples[start:stop]
        samples[end : end + len(stretch)] = stretch
        end += len(stretch)
    return samples[starts[0] : end]
