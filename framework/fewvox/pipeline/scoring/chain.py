"""A recipe's chain of scorers, which carries the cohort's scores along with the trials'."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fewvox.interfaces.plugin import calling
from fewvox.interfaces.scorer import CohortScores, Scorer, Scores
from fewvox.pipeline.scoring.sides import Side, as_scores, sides_of


def needs_cohort(scorers: Sequence[Scorer]) -> bool:
    """Whether any scorer reads the cohort's scores."""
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
    (clips, voices), (cohort_clips, cohort_voices) = sides_of(scores), sides_of(within)
    assert clips.cohort
    assert voices.cohort
    cohort_clips = cohort_clips._replace(cohort=_by_clip(within))
    cohort_voices = cohort_voices._replace(cohort=_by_voice(within))

    def apply(values: Any, valid: Any, rows: Side, columns: Side) -> Scores:
        block = as_scores(values, valid, rows, columns, scores.in_telephone_band)
        return _apply(scorer, state, block)

    if result.clip_cohort is clips.cohort or not result.clip_cohort:
        changed = apply(clips.cohort.values, clips.cohort.valid, clips, cohort_voices)
        result = replace(result, clip_cohort=_by_clip(changed))
    if result.voice_cohort is voices.cohort or not result.voice_cohort:
        changed = apply(voices.cohort.values.mT, voices.cohort.valid.T, cohort_clips, voices)
        result = replace(result, voice_cohort=_by_voice(changed))
    return result, apply(within.values, within.valid, cohort_clips, cohort_voices)


def _apply(scorer: Scorer, state: Any, scores: Scores) -> Scores:
    with calling(scorer, "apply"):
        scores = scorer.apply(state, scores)
        if not isinstance(scores, Scores) or scores.values.shape[1:] != scores.valid.shape:
            raise TypeError("it must return Scores whose values are [branches, clips, voices]")
    return scores


def _by_clip(scores: Scores) -> CohortScores:
    return CohortScores(scores.values, scores.valid)


def _by_voice(scores: Scores) -> CohortScores:
    return CohortScores(scores.values.mT, scores.valid.T)
