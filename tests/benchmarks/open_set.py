"""Errors, strangers named and owners named on the test bench, at default settings.

    FEWVOX_TEST_DATA=... FEWVOX_CORPORA=... python tests/benchmarks/open_set.py [SET...]

A gallery is a random few of a set's speakers, or all. Its strangers are the set's own and everyone
who was left out. The thresholds see the gallery's enrolment speech and nothing else. With `--learn`
it gives the closed-set error of a real gallery that learns from the tests, in random order.
"""

import argparse
import math
import tempfile
import warnings
from itertools import compress
from pathlib import Path

import numpy as np
from bench import REPORTED, SETS
from harness import header, row

import fewvox
from fewvox import Corpus, Judge, Recogniser
from fewvox.decisions import UNKNOWN
from fewvox.decisions.rates import VERIFY_FALSE_ALARMS

GALLERIES = {1: 24, 4: 10}
MOST_STRANGERS = 200


def truth_of(tests, speakers):
    places = {speaker: place for place, speaker in enumerate(speakers)}
    return np.array([places.get(clip.speaker, UNKNOWN) for clip in tests.clips])


def closed_set(recogniser, tests):
    """The error and the EER. A clip that is refused as no speech is an error."""
    scores, truth = recogniser.score(tests), truth_of(tests, recogniser.speakers)
    best = np.where(np.isfinite(scores).any(1), scores.argmax(1), UNKNOWN)
    is_target = truth[:, None] == np.arange(scores.shape[1])
    targets, impostors = np.sort(scores[is_target]), np.sort(scores[~is_target])
    misses = np.arange(len(targets)) / len(targets)
    alarms = 1 - impostors.searchsorted(targets) / len(impostors)
    return np.mean((best != truth)[truth != UNKNOWN]), np.maximum(misses, alarms).min()


def open_set(recipe, background, enrolment, tests, speakers, random):
    """Strangers named, owners named; false claims accepted, true claims accepted."""
    enrolment = enrolment.subset(i for i, c in enumerate(enrolment.clips) if c.speaker in speakers)
    recogniser = Recogniser.train(recipe, enrolment, background=background)
    judge, truth = Judge.train(recogniser, enrolment), truth_of(tests, recogniser.speakers)
    strangers = random.permutation(np.flatnonzero(truth == UNKNOWN))[:MOST_STRANGERS]
    chosen = np.r_[np.flatnonzero(truth != UNKNOWN), strangers]
    tests, truth = tests.subset(chosen), truth[chosen]
    scores, is_owner = recogniser.score(tests), truth != UNKNOWN
    named = judge.name(tests, scores)
    claims = np.stack(
        [
            scores[:, place] > judge.thresholds(tests, scores, VERIFY_FALSE_ALARMS, place)
            for place in range(len(speakers))
        ],
        axis=1,
    )
    return (
        np.mean(named[~is_owner] != UNKNOWN) if len(strangers) else np.nan,
        np.mean(named[is_owner] == truth[is_owner]),
        claims[~is_owner].mean() if len(strangers) else np.nan,
        claims[is_owner, truth[is_owner]].mean(),
    )


def percent(*shares):
    return " / ".join("–" if np.isnan(share) else f"{100 * share:.1f}" for share in shares)


def measure(name, kinds):
    clips = SETS[name]()
    enrolment, tests = Corpus(clips.enrolment), Corpus(clips.tests)
    base = "phrase" if clips.has_texts else "voice"
    tested = sorted({c.speaker for c in clips.enrolment} & {c.speaker for c in clips.tests})
    everyone = {clip.speaker for clip in clips.enrolment}
    for kind in kinds:
        recipe = fewvox.load_recipe({"neural": f"{base}-neural", "offline": base}[kind])
        background, random = fewvox.Background.shipped_with(recipe), np.random.default_rng(0)
        recogniser = Recogniser.train(recipe, enrolment, background=background)
        cells = [percent(*closed_set(recogniser, tests)), "–"]
        if kind == "neural":
            alone = fewvox.load_recipe("campplus", {"text_dependent": clips.has_texts})
            cells[1] = percent(*closed_set(Recogniser.train(alone, enrolment), tests))
        for size, most in GALLERIES.items():
            groups = set()
            while len(groups) < min(most, math.comb(len(tested), size)):
                groups.add(frozenset(random.choice(tested, size, replace=False)))
            found = np.array(
                [
                    open_set(recipe, background, enrolment, tests, group, random)
                    for group in sorted(groups, key=sorted)
                ]
            )
            cells.append(percent(*found.mean(0)))
        whole = open_set(recipe, background, enrolment, tests, everyone, random)
        row(f"`{name}`", f"`{recipe.name}`", *cells, percent(found[:, 1].min()), percent(*whole))


def errors(name, recipe):
    enrolment, tests = map(Corpus, SETS[name]())
    row(f"`{name}`", percent(*closed_set(Recogniser.train(recipe, enrolment), tests)))


def learn(name):
    clips = SETS[name]()
    tests = [clips.tests[i] for i in np.random.default_rng(0).permutation(len(clips.tests))]
    recipe = "phrase-neural" if clips.has_texts else "voice-neural"
    takes = Corpus(clips.enrolment, fewvox.load_recipe(recipe).detector)
    takes.analyse()
    with tempfile.TemporaryDirectory() as folder:
        gallery = fewvox.Gallery(Path(folder, "gallery"))
        gallery.enrol(list(compress(takes.clips, takes.facts)), recipe=recipe)
        enrolled, cells = {entry.speaker for entry in gallery.speakers()}, []
        for is_learning in (False, True):
            pairs = list(zip(tests, gallery.identify(tests, learn=is_learning), strict=True))
            own = [(clip, answer) for clip, answer in pairs if clip.speaker in enrolled]
            shares = (
                np.mean([not a.candidates or a.candidates[0].speaker != c.speaker for c, a in own]),
                np.mean([bool(a.speaker) for c, a in pairs if c.speaker not in enrolled] or np.nan),
                np.mean([a.speaker == c.speaker for c, a in own]),
            )
            cells.append(percent(*shares))
    learnt = [answer.speaker != clip.speaker for clip, answer in pairs if answer.learnt]
    row(f"`{name}`", *cells, len(learnt), sum(learnt))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(REPORTED))
    parser.add_argument("--only", choices=["neural", "offline"])
    parser.add_argument("--learn", action="store_true")
    parser.add_argument("--errors-of", metavar="RECIPE", help="only this recipe's errors")
    parser.add_argument("--set", action="append", help="a setting of that recipe")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fewvox.FewvoxWarning)
    if arguments.errors_of:
        header("Set", "Error / EER")
    elif arguments.learn:
        header("Set", "Error / strangers / owners", "With --learn", "Learnt", "Wrongly")
    else:
        header("Set", "Recipe", "Error / EER", "Network alone", "1", "4", "Worst 4", "All")
    for name in arguments.sets:
        if arguments.errors_of:
            errors(name, fewvox.load_recipe(arguments.errors_of, arguments.set))
        elif arguments.learn:
            learn(name)
        else:
            measure(name, [arguments.only] if arguments.only else ["neural", "offline"])
