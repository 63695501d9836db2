"""A recipe's chain of scorers, which carries the cohort's scores along with the trials'."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fewvox.interfaces.plugin import blaming
from fewvox.interfaces.scorer import CohortScores, Scorer, Scores


def needs_cohort(scorers: Sequence[Scorer]) -> bool:
    return any(scorer.needs_cohort for scorer in scorers)


def transforms_cohort(scorers: Sequence[Scorer]) -> bool:
    """Whether a scorer reads the cohort's scores after an earlier one has changed the scale."""
    return needs_cohort(scorers[1:])


def apply_chain(
    scorers: Sequence[Scorer], states: Sequence[Any], scores: Scores, within: Scores | None = None
) -> Scores:
    """Each scorer in turn. `within` is the cohort's clips against its own voices, which a chain
    needs if it `transforms_cohort`."""
    for place, (scorer, state) in enumerate(zip(scorers, states, strict=True)):
        is_read_later = transforms_cohort(scorers[place:])
        scores, within = apply_step(scorer, state, scores, within if is_read_later else None)
    return scores


def apply_step(
    scorer: Scorer, state: Any, scores: Scores, within: Scores | None
) -> tuple[Scores, Scores | None]:
    """One scorer on the trials and, given `within`, on each block of the cohort's scores too.

    After Z-norm, T-norm must see the cohort's scores Z-normalised. That holds for any scorer, so
    it is done here, except for a block that the scorer has changed itself.
    """
    result = _apply(scorer, state, scores)
    if within is None:
        return result, None
    clips, voices = scores.clip_cohort, scores.voice_cohort
    assert clips
    assert voices
    cohort_clips, cohort_voices = _by_clip(within), _by_voice(within)
    if result.clip_cohort is clips or not result.clip_cohort:
        block = replace(
            scores,
            values=clips.values,
            valid=clips.valid,
            voice_seconds=within.voice_seconds,
            voice_cohort=cohort_voices,
        )
        result = replace(result, clip_cohort=_by_clip(_apply(scorer, state, block)))
    if result.voice_cohort is voices or not result.voice_cohort:
        block = replace(
            scores,
            values=voices.values.mT,
            valid=voices.valid.T,
            clip_seconds=within.clip_seconds,
            clip_cohort=cohort_clips,
        )
        result = replace(result, voice_cohort=_by_voice(_apply(scorer, state, block)))
    block = replace(within, clip_cohort=cohort_clips, voice_cohort=cohort_voices)
    return result, _apply(scorer, state, block)


def _apply(scorer: Scorer, state: Any, scores: Scores) -> Scores:
    with blaming(scorer, "apply"):
        scores = scorer.apply(state, scores)
        if not isinstance(scores, Scores) or scores.values.shape[1:] != scores.valid.shape:
            raise TypeError("it must return Scores whose values are [branches, clips, voices]")
    return scores


def _by_clip(scores: Scores) -> CohortScores:
    return CohortScores(scores.values, scores.valid)


def _by_voice(scores: Scores) -> CohortScores:
    return CohortScores(scores.values.mT, scores.valid.T)
