"""Large inputs: `scale.py [growth] [long_clips] [crowd] [million] [trials]`, made from `read`."""

import csv
import tempfile
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soundfile
from harness import FEWVOX, SPEECH, header, row, run_chosen, seconds_of, timed_process

import fewvox
from fewvox import measures

ENROL, TEST = SPEECH / "read/enrol-10s.csv", SPEECH / "read/test-2s.csv"


def rows_of(manifest):
    return [(c.path, c.speaker, c.start, c.end) for c in fewvox.read_clips(manifest)]


def write(name, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([("path", "speaker", "start", "end"), *rows])
    return name


def copies(rows, times):
    """The rows again and again, under new file names, so that each copy is decoded afresh."""
    for number in range(times):
        for path, *rest in rows:
            link = Path(f"{number}-{Path(path).parent.name}-{Path(path).name}")
            if not link.exists():
                link.symlink_to(path)
            yield link, *rest


def evaluate(label, recipe, enrol, test, repeats=1):
    """The last of the runs. A recipe's first job is run twice, to compile its programs."""
    command = *FEWVOX, "evaluate", recipe, "--enrol", enrol, "--test", test, "--json"
    run = [timed_process(*command) for _ in range(repeats)][-1]
    row(label, f"`{recipe}`", run.seconds, round(run.megabytes))


def growth():
    header("Test clips", "Recipe", "Process, s", "Peak, MiB")
    for times in (1, 10, 30):
        test = write("copies.csv", copies(rows_of(TEST), times))
        for recipe in ("voice", "gmm-fixed"):
            evaluate(f"{725 * times:,}", recipe, ENROL, test, repeats=2 if times == 1 else 1)


def long_clips():
    samples, rate = soundfile.read(SPEECH / "read/test/121.flac", dtype="int16")
    for name, seconds in [("ten-minutes.wav", 600), ("three-hours.wav", 3 * 3600)]:
        with soundfile.SoundFile(name, "w", rate, 1) as file:
            for _ in range(seconds * rate // len(samples)):
                file.write(samples)
    header("Input", "Recipe", "Process, s", "Peak, MiB")
    among = write("among.csv", [*rows_of(TEST), ("ten-minutes.wav", "121", "", "")])
    alone = write("alone.csv", [("three-hours.wav", "121", "", "")])
    enrolled = write("enrolled.csv", [*rows_of(ENROL), ("three-hours.wav", "121", "", "")])
    for recipe in ("voice", "gmm-fixed"):
        evaluate("725 clips and one of ten minutes", recipe, ENROL, among, repeats=2)
        evaluate("a test of three hours", recipe, ENROL, alone)
        evaluate("an enrolment of three hours", recipe, enrolled, TEST)


def crowd(speakers=10_000):
    """Each of them is a different three seconds of the background recordings."""
    paths = [path for path, *_ in rows_of(SPEECH / "read/background.csv")]
    paths = [path for path in paths if soundfile.info(path).duration > 9]
    starts = np.linspace(0, 6, speakers // len(paths) + 2).round(2)
    pieces = [fewvox.Clip("", path, start=at, end=at + 3) for path in paths for at in starts]
    corpus = fewvox.Corpus(pieces, fewvox.load_recipe("voice").detector)
    corpus.analyse()
    spoken = [clip for clip, facts in zip(pieces, corpus.facts, strict=True) if facts]
    spans = sorted((clip.path, clip.start, clip.end) for clip in spoken)[:speakers]
    write("crowd.csv", [(path, f"s{n}", *span) for n, (path, *span) in enumerate(spans)])
    enrolling = timed_process(
        *FEWVOX, "enrol", "crowd", "crowd.csv", "--recipe", "voice", "--quiet", "--json"
    )
    clip, gallery = fewvox.read_clips(TEST)[0], fewvox.Gallery("crowd")
    opening = seconds_of(lambda: fewvox.Gallery("crowd").identify(clip))[0]
    header("Speakers", "Enrol, s", "Peak, MiB", "File, MiB", "Open and answer, s", "Answer, ms")
    row(
        *[f"{speakers:,}", enrolling.seconds, round(enrolling.megabytes)],
        *[Path("crowd").stat().st_size >> 20, opening],
        1000 * seconds_of(lambda: gallery.identify(clip), 21)[0],
    )


def million():
    header("Input", "Recipe", "Process, s", "Peak, MiB")
    clips = [(path, speaker, start, start + 1) for path, speaker, start, _ in rows_of(TEST)]
    test = write("million.csv", islice(cycle(clips), 1_000_000))
    evaluate("a million rows of one second", "gmm-fixed", ENROL, test)


def trials():
    scores = np.random.default_rng(0).normal(size=10_000_000).astype("f")

    def measure():
        curve = measures.DetectionCurve.from_scores(scores[:100_000] + 3, scores[100_000:])
        return curve.eer, curve.min_dcf(), measures.cllr(scores[:100_000] + 3, scores[100_000:])

    print(f"\nEER, minDCF and Cllr of ten million trials: {seconds_of(measure)[0]:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run_chosen(growth, long_clips, crowd, million, trials)
