"""The conditioning that makes gain, offset and silence irrelevant to every recipe."""

import hashlib
import zlib
from dataclasses import dataclass, field, replace

import numpy as np
import soxr

from fewvox.audio.activity import BLOCK_SECONDS, find_activity
from fewvox.audio.bandwidth import is_narrowband
from fewvox.audio.cutting import GatheredCut, cut_clips
from fewvox.audio.recording import BLOCK_FRAMES, ArrayRecording
from fewvox.audio.spectra import GLANCE_FRAMES, power_spectra, spread
from fewvox.audio.speech import check_speech
from fewvox.core.clips import Clip, as_samples
from fewvox.core.errors import InputError

SPEECH_LEVEL = 0.05
"""The RMS of the active speech in conditioned audio."""

MARGIN_SECONDS = 0.3
"""The silence kept on each side of speech."""

_SHORTEST_CONSTANT_RUN = 8
_SIGNATURE_SAMPLES, _SIGNATURE_RANKS = 256, 12


@dataclass(frozen=True, slots=True, eq=False)
class Audio:
    """A clip's conditioned samples, and what was learnt of the recording on the way."""

    samples: np.ndarray = field(repr=False)
    """Mono float32, without offset or long silences, with the speech at `SPEECH_LEVEL`."""
    sample_rate: int
    duration: float
    """Seconds before trimming."""
    speech_seconds: float
    narrowband: bool
    """Whether the recording has nothing above about 4 kHz, as on a telephone."""
    clipped: float
    """The share of samples at full scale."""
    digest: str
    """A hash of the decoded samples: equal for two copies of a take."""
    signature: int
    """A hash that also survives a change of gain, offset or sample format."""

    def resampled(self, rate: int) -> "Audio":
        """The same audio at another rate. The other fields still describe the recording."""
        if rate == self.sample_rate:
            return self
        samples = soxr.resample(self.samples, self.sample_rate, rate)
        return replace(self, samples=samples, sample_rate=rate)


def condition(samples: np.ndarray, sample_rate: int) -> Audio:
    """Condition a copy of an array. Raises `InputError` if it holds no speech."""
    recording = ArrayRecording(as_samples(samples), sample_rate)
    [(_, cut)] = cut_clips(recording, [(0, Clip("array"))], sample_rate)
    if isinstance(cut, InputError):
        raise cut
    return condition_cut(cut, sample_rate)


def condition_cut(cut: GatheredCut, sample_rate: int) -> Audio:
    """Condition a cut's samples in place, so that a long recording is held only once."""
    decoded = cut.samples
    digest, signature = _digest(decoded), _signature(decoded)
    samples = _strip_constant_ends(decoded)
    samples -= np.add.reduce(samples) / max(len(samples), 1)
    block = round(BLOCK_SECONDS * sample_rate)
    activity = find_activity(samples, block)
    glance = power_spectra(samples, sample_rate, spread(activity.sustained, GLANCE_FRAMES))
    check_speech(samples, sample_rate, activity, glance)
    narrowband = cut.is_narrowband or is_narrowband(samples, sample_rate, activity, glance)
    samples = _shorten_silences(samples, activity.blocks, block)
    samples *= SPEECH_LEVEL / activity.level
    return Audio(
        # A view would keep all the trimmed silence alive.
        samples=samples.copy() if 2 * len(samples) < len(decoded) else samples,
        sample_rate=sample_rate,
        duration=len(decoded) / sample_rate,
        speech_seconds=len(activity.blocks) * block / sample_rate,
        narrowband=narrowband,
        clipped=cut.converter.clipped,
        digest=digest,
        signature=signature,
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


def _strip_constant_ends(samples: np.ndarray) -> np.ndarray:
    samples = samples[_constant_run(samples) :]
    return samples[: len(samples) - _constant_run(samples[::-1])]


def _constant_run(samples: np.ndarray) -> int:
    """The length of the digital silence, at any offset, with which `samples` starts."""
    if len(set(samples[:_SHORTEST_CONSTANT_RUN].tolist())) != 1:
        return 0
    for start in range(0, len(samples), BLOCK_FRAMES):
        differs = samples[start : start + BLOCK_FRAMES] != samples[0]
        if differs[first := int(differs.argmax())]:
            return start + first
    return len(samples)


def _shorten_silences(samples: np.ndarray, active: np.ndarray, block: int) -> np.ndarray:
    """Keep a margin around the active blocks, moving later speech back over what is dropped."""
    margin = round(MARGIN_SECONDS / BLOCK_SECONDS)
    gaps = (active[1:] - active[:-1] > 2 * margin + 1).nonzero()[0].tolist()
    starts = [max(int(active[i + 1]) - margin, 0) * block for i in [-1, *gaps]]
    stops = [(int(active[i]) + 1 + margin) * block for i in [*gaps, -1]]
    end = stops[0]
    for start, stop in zip(starts[1:], stops[1:], strict=True):
        stretch = samples[start:stop]
        samples[end : end + len(stretch)] = stretch
        end += len(stretch)
    return samples[starts[0] : end]
