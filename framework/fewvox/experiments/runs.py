"""Running one recipe on one protocol, and setting its scores beside the right answers."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fewvox import measures
from fewvox.core.errors import FewvoxWarning
from fewvox.core.sequences import numbered
from fewvox.decisions import UNKNOWN, Judge, NoThresholdError
from fewvox.execution.context import stage, stopwatch
from fewvox.experiments.caveats import caveats
from fewvox.experiments.protocol import Protocol
from fewvox.experiments.provenance import provenance
from fewvox.experiments.results import Result
from fewvox.experiments.scored import Rankings, Trials
from fewvox.pipeline.recogniser import Recogniser
from fewvox.registry.recipes.recipe import Recipe

STAGES = ("features", "enrol", "score")
_MOST_LINES_IN_A_WARNING = 10


class Run(NamedTuple):
    """All that is costly to compute, in a form that can be saved or sent back by a worker."""

    scores: np.ndarray
    """Clips × `Protocol.speakers`, or one for each listed trial."""
    pair_scores: np.ndarray | None
    """Each pair's own score, if `scores` were aligned across the bands for ranking."""
    caveats: list[str]
    parameters_per_voice: float
    shared_parameters: int
    seconds: dict[str, float]
    provenance: dict[str, Any]
    named: tuple[np.ndarray, np.ndarray] | None
    """Which test clips, and which strangers' clips, get a name at the default threshold."""


def runs(protocols: Sequence[Protocol], recipe: Recipe) -> Iterator[Run]:
    """Enrols once, and scores the test clips of each protocol. They must share their enrolment."""
    first = protocols[0]
    with stopwatch() as shared:
        background = first.background_for(recipe)
        recogniser = Recogniser.train(recipe, first.enrol, background=background, seed=first.seed)
        with stage("enrol"):
            judge = Judge.train(recogniser, first.enrol) if first.strangers else None
    for protocol in protocols:
        with stopwatch() as own:
            scores, pair_scores = _scores(protocol, recogniser)
            named = _named(protocol, recogniser, judge, scores) if judge else None
        seconds = {name: shared[name] + own[name] for name in STAGES}
        seconds["enrol"] += shared["background"] + own["background"]
        shared["features"] = 0
        yield Run(
            scores,
            pair_scores,
            list(caveats(protocol, recogniser)),
            recogniser.parameters_per_voice,
            recogniser.shared_parameters,
            seconds,
            provenance(protocol, recipe),
            named,
        )


def _scores(protocol: Protocol, recogniser: Recogniser) -> tuple[np.ndarray, np.ndarray | None]:
    if trials := protocol.trials:
        places = {speaker: place for place, speaker in enumerate(recogniser.speakers)}
        voices = np.array([places[name] for name in trials.enrol_names])[trials.enrol_index]
        return recogniser.score_pairs(protocol.test, trials.test_index, voices), None
    assert recogniser.speakers == protocol.speakers
    return recogniser.score_aligned_and_own(protocol.test)


def _named(
    protocol: Protocol, recogniser: Recogniser, judge: Judge, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    strangers = protocol.strangers
    assert strangers is not None
    try:
        return (
            judge.name(protocol.test, scores) != UNKNOWN,
            judge.name(strangers, recogniser.score(strangers)) != UNKNOWN,
        )
    except NoThresholdError as error:
        message = f"{recogniser.recipe.name} gets no open-set rates: {error}"
        warnings.warn(message, FewvoxWarning, stacklevel=2)
        return None


def measure(
    protocol: Protocol, recipe: Recipe, found: Run, settings: Mapping[str, Any] | None = None
) -> Result:
    rankings: Rankings | None
    if protocol.trials:
        trials = _listed_trials(protocol, found.scores)
        rankings = trials.as_rankings()
    else:
        ids = [clip.id for clip in protocol.test.clips]
        rankings = Rankings(protocol.speakers, ids, found.scores, protocol.truth)
        own = found.pair_scores
        trials = Trials.pooled(rankings if own is None else replace(rankings, scores=own))
    open_set = None
    if rankings and found.named:
        open_set = measures.open_set_rates(rankings.ranks == 1, *found.named)
    return Result(
        recipe=recipe.name,
        trials=trials,
        rankings=rankings,
        parameters_per_voice=found.parameters_per_voice,
        seconds=found.seconds,
        seed=protocol.seed,
        settings=settings or {},
        open_set=open_set,
        unscored=_unscored(protocol, trials),
        provenance=found.provenance,
        caveats=found.caveats,
        shared_parameters=found.shared_parameters,
        target_prior=protocol.target_prior,
    )


def warn_of_unscored(results: list[Result]) -> None:
    lines = list(dict.fromkeys(line for result in results for line in result.unscored))
    if lines:
        shown = "\n".join(lines[:_MOST_LINES_IN_A_WARNING])
        more = "\n…" if lines[_MOST_LINES_IN_A_WARNING:] else ""
        message = f"test clips with no score count as errors ({len(lines)}):\n{shown}{more}"
        warnings.warn(message, FewvoxWarning, stacklevel=3)


def _listed_trials(protocol: Protocol, scores: np.ndarray) -> Trials:
    listed = protocol.trials
    assert listed is not None
    # A clip with no label goes with the other clips of the voice that it is a target for.
    owners = np.arange(len(listed.test_names)) + len(listed.enrol_names)
    owners[listed.test_index[listed.targets]] = listed.enrol_index[listed.targets]
    clips = zip(protocol.test.clips, owners.tolist(), strict=True)
    speakers = numbered(clip.speaker or owner for clip, owner in clips)
    return Trials(
        enrolled=listed.enrol_names,
        clips=listed.test_names,
        enrolled_index=listed.enrol_index,
        clip_index=listed.test_index,
        is_target=listed.targets,
        scores=scores,
        speaker=speakers[listed.test_index],
    )


def _unscored(protocol: Protocol, trials: Trials) -> list[str]:
    clips, problems = protocol.test.clips, protocol.test.problems
    cause = "has no score: the feature found no speech, or the voice did not enrol its text"
    missing = sorted(set(trials.clip_index[~np.isfinite(trials.scores)].tolist()))
    return [problems.get(index) or clips[index].problem(cause) for index in missing]
