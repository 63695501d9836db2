"""Small jobs: `small.py [start_up] [latency] [commands] [recipes]`. Medians of three or more."""

import shutil
import sys
import tempfile
from contextlib import chdir
from itertools import count

import numpy as np
import soundfile
from harness import FEWVOX, SPEECH, empty_cache, header, row, run_chosen, seconds_of, timed_process

import fewvox
from fewvox.registry.registry import installed

DIGITS = {"enrol": SPEECH / "digits/enrol", "test": SPEECH / "digits/test"}
PATTERN = "{speaker}/{text}-{take}.wav"


def warm(*command, repeats=3):
    return sorted(timed_process(*command) for _ in range(repeats))[repeats // 2].seconds


def two_seconds():
    return soundfile.read(SPEECH / "read/test/121.flac", 32000, 32000, dtype="float32")


def start_up():
    soundfile.write("clip.wav", *two_seconds())
    header("Process", "First run, s", "Second run, s")
    row("`import jax`", "–", warm(sys.executable, "-c", "import jax", repeats=7))
    row("`fewvox --help`", "–", warm(*FEWVOX, "--help", repeats=7))
    for recipe in ("voice", "voice-neural"):
        fewvox.Gallery(recipe).enrol(SPEECH / "read/enrol-10s.csv", recipe=recipe)
        with empty_cache():
            command = *FEWVOX, "identify", recipe, "clip.wav"
            first = timed_process(*command).seconds
            row(f"`identify`, one clip, `{recipe}`", first, warm(*command, repeats=7))


def latency():
    people = fewvox.read_clips(SPEECH / "read/background.csv")[:100]
    samples, rate = two_seconds()
    header("Loaded gallery of 100", "2 s clip, ms", "Slowest new length of 1 to 3 s, ms")
    for recipe in ("voice", "gmm-ubm", "voice-neural"):
        gallery = fewvox.Gallery(f"hundred-{recipe}")
        gallery.enrol(people, recipe=recipe)
        gallery.warm_up()

        def answer(length, repeats, gallery=gallery):
            clip = np.resize(samples, length), rate
            return 1000 * seconds_of(lambda: gallery.identify(clip), repeats)[0]

        row(f"`{recipe}`", answer(32000, 51), max(answer(n, 1) for n in range(16001, 48000, 1777)))


def commands():
    enrol, test = DIGITS.values()
    both, clip = ["--enrol", enrol, "--test", test], next(test.glob("*/*.wav"))
    speaker, fresh = clip.parent.name, (f"gallery{number}" for number in count())
    gallery = fewvox.Gallery("digits")
    gallery.enrol(enrol, recipe="voice")
    jobs = {
        "demo": (list, None),
        "compare": (
            lambda: ["voice", "gmm-ubm", "vq", *both],
            lambda: fewvox.compare(["voice", "gmm-ubm", "vq"], **DIGITS),
        ),
        "sweep": (
            lambda: ["voice", "--vary", "enrol.takes=2,5,10,20", *both],
            lambda: fewvox.sweep("voice", **DIGITS, vary={"enrol.takes": [2, 5, 10, 20]}),
        ),
        "fit-mixtures": (lambda: both, lambda: fewvox.fit_mixtures(**DIGITS)),
        "features": (
            lambda: ["gmm-fixed", enrol, "-o", "frames.npz"],
            lambda: list(fewvox.extract_features("gmm-fixed", enrol)),
        ),
        "train-background": (
            lambda: ["gmm-ubm", enrol, "-o", "ubm"],
            lambda: fewvox.train_background("gmm-ubm", enrol),
        ),
        "enrol": (
            lambda: [next(fresh), enrol, "--recipe", "voice"],
            lambda: fewvox.Gallery(next(fresh)).enrol(enrol, recipe="voice"),
        ),
        "identify": (lambda: ["digits", test], lambda: gallery.identify(test)),
        "verify": (lambda: ["digits", speaker, clip], lambda: gallery.verify(speaker, clip)),
        "identify --learn": (
            lambda: [shutil.copy("digits", next(fresh)), test],
            lambda: fewvox.Gallery(shutil.copy("digits", next(fresh))).identify(test, learn=True),
        ),
        "gallery list": (lambda: ["digits"], gallery.speakers),
        "gallery check": (lambda: ["digits"], gallery.check),
        "gallery refit": (lambda: ["digits"], gallery.refit),
    }
    header("Command, on `digits`", "CLI, s", "Python, s")
    for name, (arguments, call) in jobs.items():
        runs = [timed_process(*FEWVOX, *name.split(), *arguments(), "-q") for _ in range(3)]
        row(f"`{name}`", sorted(runs)[1].seconds, f"{seconds_of(call)[0]:.3f}" if call else "–")


def recipes():
    options = ["--enrol", DIGITS["enrol"], "--test", DIGITS["test"], "--pattern", PATTERN]
    header("`evaluate` on `digits`", "First run, s", "CLI, s", "Python, s", "Error, %")
    for name in sorted({*installed().names("recipe")} - {"ecapa", "xvector"}):  # No weights.
        with empty_cache():
            first = timed_process(*FEWVOX, "evaluate", name, *options).seconds
            second = warm(*FEWVOX, "evaluate", name, *options)
            seconds, result = seconds_of(
                lambda n=name: fewvox.evaluate(n, **DIGITS, pattern=PATTERN)
            )
        row(f"`{name}`", first, second, seconds, f"{100 * result.error_rate:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run_chosen(start_up, latency, commands, recipes)
