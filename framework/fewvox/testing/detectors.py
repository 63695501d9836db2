"""The checks of a detector, on speech that is set at a known time in faint noise."""

from functools import cached_property, partial

import numpy as np
import soxr

from fewvox.audio import condition
from fewvox.audio.conditioning import Detect
from fewvox.core.bands import TELEPHONE_RATE
from fewvox.core.errors import NoSpeechError
from fewvox.interfaces.detector import Detector
from fewvox.pipeline.features.decoding import detected_spans
from fewvox.synthetic import speech_clips
from fewvox.testing import suite
from fewvox.testing.suite import Checks, Suite, require

START, END, LENGTH = 1.5, 3.5, 4.5
SLACK_SECONDS = 0.4
NOISE_SHARE = 3e-3


class DetectorSuite(Suite):
    def __init__(self, detector: Detector) -> None:
        self.detector, self.method = detector, f"{type(detector).__name__}.detect"
        [clip] = speech_clips(1, seconds=END - START)
        speech, self._rate = np.asarray(clip.samples), clip.sample_rate or 0
        noise = np.random.default_rng(0).standard_normal(round(LENGTH * self._rate), np.float32)
        self._samples = noise * NOISE_SHARE * speech.std()
        self._samples[round(START * self._rate) :][: len(speech)] += speech

    def checks(self) -> Checks:
        return {
            "shapes": self.shapes,
            "times": self.times,
            "level": self.level,
            "repeatable": self.repeatable,
            "rates": self.rates,
        }

    def shapes(self) -> None:
        require(len(self._usual), f"{self.method} found no speech")

    def times(self) -> None:
        self._require_in_place(self._usual, "give each span's start and end in seconds")

    def level(self) -> None:
        for gain in (0.02, 1 / np.abs(self._samples).max()):
            spans = self._spans(gain * self._samples, self._rate)
            self._require_in_place(spans, "clips come at any level, so normalise it")

    def repeatable(self) -> None:
        suite.require_same_again(self._usual, self._spans(self._samples, self._rate), self.method)

    def rates(self) -> None:
        for rate in (TELEPHONE_RATE, 44_100):
            spans = self._spans(soxr.resample(self._samples, self._rate, rate), rate)
            self._require_in_place(spans, f"clips come at any sample rate, here {rate} Hz")

    @cached_property
    def _usual(self) -> np.ndarray:
        return self._spans(self._samples, self._rate)

    def _spans(self, samples: np.ndarray, rate: int) -> np.ndarray:
        try:
            return condition(samples, rate, Detect(partial(detected_spans, self.detector))).spans
        except NoSpeechError:
            return np.zeros((0, 2))

    def _require_in_place(self, spans: np.ndarray, advice: str) -> None:
        found = f"speech from {spans.min():.2f} to {spans.max():.2f} s" if len(spans) else "none"
        inside = np.diff(spans.clip(START, END)).sum()
        require(
            inside > (END - START) / 3 and np.diff(spans).sum() - inside < 2 * SLACK_SECONDS,
            f"for speech from {START} to {END} s, {self.method} found {found}; {advice}",
        )
