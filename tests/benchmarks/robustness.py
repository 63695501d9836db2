"""Error rates on clean and degraded tests, or of each branch alone, as a Markdown table.

    FEWVOX_TEST_DATA=... python tests/benchmarks/robustness.py phrase voice [--branches]

Enrolment is always clean. A test clip that is refused counts as an error.
"""

import argparse
from dataclasses import replace

import numpy as np
from degradations import DEGRADATIONS, RATE
from harness import SPEECH, header, row

import fewvox
from fewvox.audio import decode_audio
from fewvox.measures import DetectionCurve

WORDS = {"words": ("words/enrol.csv", "words/test.csv")}
READ = {
    "read 3 s": ("read/enrol-3s.csv", "read/test-2s.csv"),
    "read 10 s": ("read/enrol-10s.csv", "read/test-2s.csv"),
}
DIGITS = {"digits": ("digits/enrol", "digits/test")}


def read(path):
    return fewvox.read_clips(path, pattern="{speaker}/{text}-{take}.wav" if path.is_dir() else None)


def train(recipe, path):
    return fewvox.Recogniser.train(recipe, fewvox.Corpus(read(path)))


def measure(recogniser, tests):
    """Each clip's decision, and a cell that gives the error and the EER in percent."""
    scores = recogniser.score(tests)
    same = np.equal.outer([clip.speaker for clip in tests.clips], recogniser.speakers)
    scored = np.isfinite(scores)
    decisions = np.where(scored.any(1), scores.argmax(1), -1)
    eer = DetectionCurve.from_scores(scores[scored & same], scores[scored & ~same]).eer
    return decisions, f"{100 * np.mean(decisions != same.argmax(1)):.2f} / {100 * eer:.1f}"


def print_degraded(recipes, names):
    columns = {
        f"`{recipe.name}`, {name}": (train(recipe, SPEECH / enrol), test)
        for recipe in recipes
        for name, (enrol, test) in (WORDS if recipe.text_dependent else READ).items()
    }
    originals = {
        test: [(clip, decode_audio(clip, RATE)) for clip in read(SPEECH / test)]
        for test in {test for _, test in columns.values()}
    }
    header("Test clips: error / EER, % (decisions changed)", *columns)
    clean = {}
    for name in dict.fromkeys(["clean", *names]):
        corpora = {test: degraded(clips, DEGRADATIONS[name]) for test, clips in originals.items()}
        cells = []
        for column, (recogniser, test) in columns.items():
            decisions, cell = measure(recogniser, corpora[test])
            changed = np.sum(decisions != clean.setdefault(column, decisions))
            cells.append(cell if name == "clean" else f"{cell} ({changed})")
        row(name, *cells)


def degraded(clips, degrade):
    random = np.random.default_rng(0)
    whole = {"path": None, "start": 0.0, "end": None, "sample_rate": RATE}
    return fewvox.Corpus(
        replace(clip, samples=degrade(samples, random), **whole) for clip, samples in clips
    )


def print_branches(recipes):
    sets = WORDS | READ | DIGITS
    corpora = {
        path: fewvox.Corpus(read(SPEECH / path)) for paths in sets.values() for path in paths
    }
    header("Error / EER, %", *sets)
    for recipe in recipes:
        branches = recipe.table["branches"]
        alone = {f", {name} alone": {name: table} for name, table in branches.items()}
        for label, kept in ({"": branches} | (alone if len(alone) > 1 else {})).items():
            table = recipe.table | ({"branches": kept, "scorers": []} if label else {})
            part = fewvox.Recipe.from_table(table, recipe.registry)
            cells = [
                "–"
                if recipe.text_dependent and name in READ
                else measure(fewvox.Recogniser.train(part, corpora[enrol]), corpora[test])[1]
                for name, (enrol, test) in sets.items()
            ]
            row(f"`{recipe.name}`{label}", *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipes", nargs="+", type=fewvox.load_recipe)
    parser.add_argument("--branches", action="store_true", help="each branch alone, on clean tests")
    parser.add_argument("--only", nargs="+", choices=DEGRADATIONS, default=DEGRADATIONS)
    options = parser.parse_args()
    if options.branches:
        print_branches(options.recipes)
    else:
        print_degraded(options.recipes, options.only)
