"""Strangers named and owners accepted, in whole galleries and in many small ones.

    FEWVOX_TEST_DATA=... python tests/benchmarks/open_set.py [--neural] [--galleries N] [SET...]

A small gallery is a random few of a set's speakers. Its strangers are the set's own and everyone
who was left out. The thresholds see the gallery's enrolment speech and nothing else.
"""

import argparse
import math
from dataclasses import replace

import numpy as np
from harness import SPEECH, header, row

import fewvox
from fewvox import Corpus, Judge, Recogniser
from fewvox.audio import decode_audio
from fewvox.decisions import UNKNOWN
from fewvox.decisions.rates import VERIFY_FALSE_ALARMS

SETS = {
    "words": ("phrase", "words/enrol.csv", "words/test.csv", "words/strangers.csv"),
    "read": ("voice", "read/enrol-10s.csv", "read/test-2s.csv", "read/strangers-2s.csv"),
    "digits": ("phrase", "digits/enrol", "digits/test", None),
    "digits-free": ("voice", "digits/enrol", "digits/test", None),
}
SETS["read-long"] = ("voice", "read/enrol-10s.csv", "read/test-10s.csv", None)
SETS["read-coloured"] = SETS["read"]
SIZES = (1, 2, 4)
STRANGERS_A_GALLERY = 200
COLOUR_DB, COLOUR_KNOTS, SIGNAL_TO_NOISE_DB = 4, 12, 26


def coloured(clip, rng):
    """As if everyone had used one odd microphone, in one noisy room."""
    samples = decode_audio(clip, 16000)
    spectrum = np.fft.rfft(samples)
    gains = 10 ** (np.random.default_rng(0).normal(0, COLOUR_DB, COLOUR_KNOTS) / 20)
    places = np.linspace(0, 1, len(spectrum)) ** 0.6
    samples = np.fft.irfft(spectrum * np.interp(places, np.linspace(0, 1, COLOUR_KNOTS), gains))
    noise = np.convolve(rng.normal(size=len(samples)), 0.8 ** np.arange(20), "same")
    samples += noise * samples.std() / noise.std() * 10 ** (-SIGNAL_TO_NOISE_DB / 20)
    return replace(clip, samples=samples.astype("f"), sample_rate=16000, start=0, end=None)


def load(name, rng):
    pattern = "{speaker}/{text}-{take}.wav" if name == "digits" else None
    enrolment, tests, strangers = (
        fewvox.read_clips(SPEECH / part, pattern=pattern) if part else [] for part in SETS[name][1:]
    )
    parts = enrolment, tests + strangers
    if name.endswith("coloured"):
        parts = ([coloured(clip, rng) for clip in part] for part in parts)
    return map(Corpus, parts)


def rates(recipe, background, enrolment, tests, speakers, most_strangers, rng):
    """Strangers named, owners accepted and right; false claims accepted, true claims accepted."""
    enrolment = enrolment.subset(i for i, c in enumerate(enrolment.clips) if c.speaker in speakers)
    recogniser = Recogniser.train(recipe, enrolment, background=background)
    judge = Judge.train(recogniser, enrolment)
    places = {speaker: place for place, speaker in enumerate(recogniser.speakers)}
    truth = np.array([places.get(clip.speaker, UNKNOWN) for clip in tests.clips])
    strangers = rng.permutation(np.flatnonzero(truth == UNKNOWN))[:most_strangers]
    chosen = np.r_[np.flatnonzero(truth != UNKNOWN), strangers]
    tests, truth = tests.subset(chosen), truth[chosen]
    scores, is_owner = recogniser.score(tests), truth != UNKNOWN
    named = judge.name(tests, scores)
    claims = np.stack(
        [
            scores[:, place] > judge.thresholds(tests, scores, VERIFY_FALSE_ALARMS, place)
            for place in places.values()
        ],
        axis=1,
    )
    return (
        np.mean(named[~is_owner] != UNKNOWN),
        np.mean(named[is_owner] == truth[is_owner]),
        claims[~is_owner].mean(),
        claims[is_owner, truth[is_owner]].mean(),
    )


def measure(name, neural, galleries):
    rng = np.random.default_rng(0)
    recipe = fewvox.load_recipe(SETS[name][0] + "-neural" * neural)
    background = fewvox.Background.shipped_with(recipe)
    enrolment, tests = load(name, rng)
    everyone = sorted({clip.speaker for clip in enrolment.clips})
    for size in (*SIZES, len(everyone)) if SETS[name][3] else SIZES:
        groups = set()
        while len(groups) < min(galleries, math.comb(len(everyone), size)):
            groups.add(frozenset(rng.choice(everyone, size, replace=False)))
        most = STRANGERS_A_GALLERY if size in SIZES else None
        found = [
            rates(recipe, background, enrolment, tests, group, most, rng)
            for group in sorted(groups, key=sorted)
        ]
        row(name, recipe.name, size, len(groups), *(f"{r:.1f}" for r in 100 * np.mean(found, 0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--neural", action="store_true")
    parser.add_argument("--galleries", type=int, default=30, help="of each size, at most")
    arguments = parser.parse_args()
    header("Set", "Recipe", "Speakers", "Galleries", "Named", "Right", "False", "True")
    for name in arguments.sets:
        measure(name, arguments.neural, arguments.galleries)
