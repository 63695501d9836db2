"""Fusion: several branches' scores become one."""

from typing import Annotated, Literal

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from fewvox import InputError, Scorer, Scores, setting

GATE_WIDTH = 0.3
HALF_RELIABLE_SECONDS = 1.0
SHORT_SECONDS, LONG_SECONDS = 0.6, 1.2


def levelled(
    fused: Float[Array, "clips voices"],
    leader: Float[Array, "clips voices"],
    valid: Bool[Array, "clips voices"],
) -> Float[Array, "clips voices"]:
    """`fused`, with each row shifted so that its best score is the leader's."""
    best, wanted = (each.max(1, where=valid, initial=-jnp.inf) for each in (fused, leader))
    return fused + jnp.where(valid.any(1), wanted - best, 0)[:, None]


class Fusion(Scorer):
    """A weighted sum of the branches.

    In the mode `gated`, the last branch leads, and must be a cosine. Each of the others adds only
    where it is positive, and only as far as the leader shows that the two recordings are alike.
    That suits branches that hear the room as well as the speaker.

    In the mode `ranking`, that sum is then lowered until the clip's best score is the leader's
    best. So the others help to choose among the voices, and cannot raise a stranger's score. A pair
    in a trial list has no rivals, and gets the leader's score.

    The weights are multiplied by `short_gains` for a clip with 0.6 s of speech or less, and by less
    and less up to 1.2 s. In the telephone band, they are multiplied by `telephone_gains` instead.
    """

    weights: Annotated[tuple[float, ...], setting("One for each branch; none gives the mean")] = ()
    mode: Annotated[Literal["sum", "gated", "ranking"], setting("How the branches join")] = "sum"
    gate_opens: Annotated[
        float, setting("The last branch's cosine at which the others start to count", -1, 1)
    ] = 0.35
    short_gains: Annotated[
        tuple[float, ...], setting("The weights' factors for a clip of a word or less")
    ] = ()
    telephone_gains: Annotated[
        tuple[float, ...], setting("The weights' factors in the telephone band")
    ] = ()

    def apply(self, state: None, scores: Scores) -> Scores:
        terms = self._weights(scores) * scores.values
        if self.mode == "sum":
            return scores.with_values(terms.sum(0)[None])
        leader, support = terms[-1], jnp.maximum(terms[:-1], 0).sum(0)
        fused = leader + self._gate(scores) * support
        if self.mode == "ranking":
            fused = levelled(fused, leader, scores.valid) if scores.has_all_voices else leader
        return scores.with_values(fused[None])

    def _weights(self, scores: Scores) -> Float[Array, "branches #clips 1"]:
        branches = len(scores.values)

        def by_branch(name: str, default: float) -> Array:
            values = getattr(self, name) or [default] * branches
            if len(values) != branches:
                raise InputError(f"fusion has {len(values)} {name} for {branches} branches")
            return jnp.array(values, float)[:, None, None]

        weights = by_branch("weights", 1 / branches)
        short, telephone = by_branch("short_gains", 1), by_branch("telephone_gains", 1)
        if scores.in_telephone_band and self.telephone_gains:
            return weights * telephone
        share = (scores.clip_seconds[:, None] - SHORT_SECONDS) / (LONG_SECONDS - SHORT_SECONDS)
        return weights * (short + (1 - short) * jnp.clip(share, 0, 1))

    def _gate(self, scores: Scores) -> Float[Array, "clips voices"]:
        """From 0 to 1. Short speech lowers a cosine without any mismatch, so that is undone."""
        reliability = _reliability(scores.clip_seconds)[:, None] * _reliability(
            scores.voice_seconds
        )
        return jnp.clip((scores.values[-1] / reliability - self.gate_opens) / GATE_WIDTH, 0, 1)


def _reliability(seconds: Float[Array, " items"]) -> Float[Array, " items"]:
    return jnp.sqrt(jnp.maximum(seconds, 0.05) / (seconds + HALF_RELIABLE_SECONDS))
