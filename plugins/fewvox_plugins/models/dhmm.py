"""The discrete HMM, which Yun and Oh measure HMVQM against."""

from typing import Annotated, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fewvox import Frames, Takes, kernels, setting, stored_as
from fewvox.kernels import Codebook
from fewvox_plugins.models.common import Iterations, over_frames, shared_codebook
from fewvox_plugins.models.hmm import Hmm, States


@stored_as("dhmm.symbols", formerly="fewvox_plugins.models.dhmm:Symbols")
class Symbols(NamedTuple):
    """Each state's log probability of each symbol, and the codebook if it is the voice's own."""

    log_probabilities: Float[Array, "symbols states"]
    own_codebook: Codebook | None
    dim: Int[Array, ""]


class DiscreteHmm(Hmm):
    """An HMM over codebook symbols, from one shared codebook or each voice's own."""

    states: States = 5
    symbols: Annotated[int, setting("Size of the codebook", 1, 4096)] = 128
    codebook: Annotated[Literal["shared", "speaker"], setting("Whose codebook")] = "shared"
    symbol_floor: Annotated[float, setting("Least probability of a symbol", 1e-12, 1)] = 1e-3
    iterations: Iterations = 5

    background_settings: ClassVar[tuple[str, ...]] = ("symbols", "codebook")

    def fit_background(
        self, frames: Takes, speakers: Array, texts: Array, key: PRNGKeyArray
    ) -> Codebook | None:
        return shared_codebook(frames, self.symbols) if self.codebook == "shared" else None

    def prepare(self, background: Codebook | None, frames: Frames) -> Frames:
        """With a shared codebook, a clip is quantised once for all voices."""
        if background is None:
            return frames
        return frames.with_values(_quantise(frames.values, background)[:, None])

    def start(self, background: Codebook | None, takes: Takes) -> tuple[Symbols, Array]:
        own = None if background else kernels.kmeans(takes.values, takes.mask, self.symbols)
        symbols = _quantise(takes.values, background or own)
        sections = jax.nn.one_hot(takes.section(self.states), self.states) * takes.mask[:, None]
        dim = jnp.asarray(takes.values.shape[-1])
        return Symbols(self._estimate(symbols, sections), own, dim), symbols

    def update(
        self,
        emitters: Symbols,
        takes: Takes,
        posteriors: Float[Array, "frames states"],
        kept: Array,
    ) -> Symbols:
        return emitters._replace(log_probabilities=self._estimate(kept, posteriors))

    def emissions(self, emitters: Symbols, clips: Frames) -> Array:
        table, own = emitters.log_probabilities, emitters.own_codebook
        if own is None:
            return jnp.moveaxis(table, -2, 0)[clips.values[..., 0]]
        symbols = over_frames(_quantise, clips, own)
        return table[symbols] if table.ndim == 2 else table[jnp.arange(len(table)), symbols]

    def emitter_parameters(self, emitters: Symbols) -> int:
        """The codebook counts even when it is shared, as in the paper."""
        return self.symbols * (int(emitters.dim) + self.states)

    def _estimate(self, symbols: Int[Array, " frames"], posteriors: Array) -> Array:
        counts = jax.ops.segment_sum(posteriors, symbols, self.symbols)
        shares = counts / jnp.maximum(counts.sum(0), jnp.finfo(counts.dtype).tiny)
        floored = jnp.maximum(shares, self.symbol_floor)
        return jnp.log(floored / floored.sum(0))


def _quantise(
    values: Float[Array, "frames dim"], books: Codebook | None
) -> Int[Array, "frames *books"]:
    assert books is not None
    codewords, used = jnp.moveaxis(books.codewords, -2, 0), jnp.moveaxis(books.used, -1, 0)
    return kernels.nearest_codeword(values, codewords, used)
