"""Log mel filter banks with Kaldi's defaults and no dither, which the networks were trained on."""

from typing import Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fewvox import kernels
from fewvox_plugins.networks.layout import Layout

Taper = Literal["povey", "hamming"]

FILTERS = 80
WINDOW_MS, HOP_MS = 25, 10
POVEY_POWER = 0.85
FEWEST_FRAMES = 20
"""A shorter clip is repeated: after a network's strides, its deviation over time would be 0/0."""


class FrontEnd(eqx.Module):
    """Samples from −1 to 1 → a network's input. `scale` gives them the range that it expects."""

    sample_rate: int = eqx.field(static=True)
    taper: Taper = eqx.field(static=True)
    scale: float = eqx.field(static=True)

    @property
    def hop(self) -> int:
        return self.sample_rate * HOP_MS // 1000

    @property
    def window(self) -> int:
        return self.sample_rate * WINDOW_MS // 1000

    def __call__(
        self,
        samples: Float[Array, " samples"],
        starts: Int[Array, " clips"],
        lengths: Int[Array, " clips"],
    ) -> tuple[Float[Array, "frames 80"], Layout]:
        """Each clip's filter banks less their mean, and zeros between the clips. A clip starts on
        a hop. The row has an even number of frames."""
        frames = max(-(-len(samples) // (2 * self.hop)) * 2, FEWEST_FRAMES)
        padding = (frames - 1) * self.hop + self.window - len(samples)
        banks = self.filter_banks(jnp.pad(samples, (0, padding)))
        starts = starts // self.hop
        heard = Layout.of(starts, jnp.where(lengths > 0, self.frame_count(lengths), 0), frames)
        counts = jnp.where(lengths > 0, jnp.maximum(heard.counts, FEWEST_FRAMES), 0)
        layout, clip = Layout.of(starts, counts, frames), heard.clip
        repeated = banks[starts[clip] + heard.position % jnp.maximum(heard.counts, 1)[clip]]
        # Both frameworks train without the mean, though WeSpeaker's files do not say so.
        return jnp.where(layout.mask, repeated - heard.means(banks)[clip], 0), layout

    def frame_count(self, lengths: Int[Array, " clips"]) -> Int[Array, " clips"]:
        """A frame for each window that lies wholly within a clip, and at least one."""
        return jnp.maximum(lengths - self.window, 0) // self.hop + 1

    def filter_banks(self, samples: Float[Array, " samples"]) -> Float[Array, "frames 80"]:
        """Kaldi's `fbank` features."""
        windows, _ = kernels.split_windows(samples, jnp.array(len(samples)), self.window, self.hop)
        return kernels.map_blocks(self._analyse, windows)

    def _analyse(self, windows: Float[Array, "frames window"]) -> Float[Array, "frames 80"]:
        is_hamming = self.taper == "hamming"
        taper = np.hamming(self.window) if is_hamming else np.hanning(self.window) ** POVEY_POWER
        floor = float(np.finfo(np.float32).eps)
        return kernels.log_filter_banks(
            windows, self.scale * taper, FILTERS, self.sample_rate, floor
        )
