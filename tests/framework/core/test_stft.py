import numpy as np
import pytest

from fewvox.core.stft import overlap_add, stft, synthesis_frames


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_overlap_add_restores_the_samples_in_their_own_precision(dtype):
    samples, hop = np.random.default_rng(0).standard_normal(800).astype(dtype), 80
    restored = overlap_add(synthesis_frames(stft(samples, hop)))
    assert restored.dtype == dtype
    np.testing.assert_allclose(restored[hop:-hop], samples[hop:-hop], atol=20 * np.finfo(dtype).eps)
