"""Passing samples through a lossy codec."""

import io

import numpy as np

from fewvox.audio.loading import decode_audio
from fewvox.core.clips import Clip

_PEAK = 0.7
"""Leaves room for a codec's overshoot, and keeps a quiet clip clear of its rounding."""


def through_opus(samples: np.ndarray, rate: int, bits_per_second: int) -> np.ndarray:
    """The samples after Opus at that bit rate."""
    return _through(samples, rate, "ogg", "libopus", bits_per_second)


def through_mu_law(samples: np.ndarray, rate: int) -> np.ndarray:
    """The samples after G.711's 8-bit μ-law."""
    return _through(samples, rate, "wav", "pcm_mulaw", 8 * rate)


def _through(
    samples: np.ndarray, rate: int, container: str, codec: str, bits_per_second: int
) -> np.ndarray:
    import av

    gain = np.float32(_PEAK / np.abs(samples).max())
    frame = av.AudioFrame.from_ndarray(gain * samples[None], format="flt", layout="mono")
    frame.sample_rate = rate
    with av.open(encoded := io.BytesIO(), "w", format=container) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono", bit_rate=bits_per_second)
        assert isinstance(stream, av.AudioStream)
        output.mux([*stream.encode(frame), *stream.encode(None)])
    decoded = decode_audio(Clip(codec, content=encoded.getvalue()), rate)[: len(samples)]
    return np.pad(decoded, (0, len(samples) - len(decoded))) / gain
