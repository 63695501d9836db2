"""Speaker embeddings: their directions, and the loss that trains them."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int


def unit(vectors: Float[Array, "*batch dim"]) -> Float[Array, "*batch dim"]:
    """The same directions, at length one. Zero stays zero."""
    return vectors * jax.lax.rsqrt(jnp.sum(vectors**2, -1, keepdims=True) + 1e-20)


def additive_margin_loss(
    embeddings: Float[Array, "crops dim"],
    speakers: Int[Array, " crops"],
    centres: Float[Array, "speakers dim"],
    margin: Float[Array, ""] | float,
    scale: float = 30.0,
) -> Float[Array, ""]:
    """The additive angular margin softmax: the mean cross-entropy of `scale` times the cosines with
    the centres, after `margin` radians are added to each crop's angle with its own."""
    embeddings, centres = unit(embeddings), unit(centres)
    angles = jnp.arccos(jnp.clip(jnp.sum(embeddings * centres[speakers], 1), -1 + 1e-6, 1 - 1e-6))
    # Past π the cosine would rise again, and reward a crop for leaving its centre.
    beyond = jnp.maximum(angles + margin - jnp.pi, 0)
    own = scale * (jnp.cos(angles + margin - beyond) - beyond)
    is_own = speakers[:, None] == jnp.arange(len(centres))
    logits = jnp.where(is_own, own[:, None], scale * embeddings @ centres.T)
    return jnp.mean(jax.nn.logsumexp(logits, 1) - own)
