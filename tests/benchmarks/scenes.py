"""Scenes from real use, through galleries: `scenes.py [--recipe NAME] [SCENE...]`."""

import argparse
import tempfile
import warnings
from itertools import count
from pathlib import Path

import bench
import numpy as np
import soxr
from degradations import RATE
from harness import SPEECH, row

import fewvox
from fewvox.gallery.design import Design, Overrides
from fewvox.gallery.second_voices import keep_main_voices
from fewvox.gallery.takes import record
from fewvox.pipeline.features.decoding import detect_with

TRIES = 500
SCRATCH, NUMBERS = tempfile.TemporaryDirectory(), count()


def recordings(folder):
    paths = sorted((SPEECH / folder).glob("*.flac"))
    return {path.stem: bench.samples_of(bench.from_file(path, None)) for path in paths}


def cut(samples, start, seconds):
    piece = samples[round(start * RATE) : round((start + seconds) * RATE)]
    return piece * 0.05 / piece.std()


def enrolled(recipe, takes):
    gallery = fewvox.Gallery(Path(SCRATCH.name, str(next(NUMBERS))))
    gallery.enrol({name: [(x, RATE) for x in own] for name, own in takes.items()}, recipe=recipe)
    return gallery


def named(gallery, clips, **options):
    answers = gallery.identify([(np.float32(clip), RATE) for clip in clips], **options)
    return np.array([answer.speaker or "" for answer in answers]), answers


def share(flags):
    return f"{np.sum(flags)} of {np.size(flags)}"


def television(recipe):
    """Owners named, in households of four, with a quieter talker before, under and after them."""
    takes, tests, talkers = map(recordings, ("read/enrol", "read/test", "read/background"))
    names, talkers, right = list(takes)[:28], list(talkers.values()), {}
    for home in (names[first::7] for first in range(7)):
        gallery = enrolled(recipe, {name: [cut(takes[name], 0, 15)] for name in home})
        for below_db, around in [(200, 0), (25, 1), (25, 4), (15, 1)]:
            clips = [np.pad(cut(tests[n], s, 2), around * RATE) for n in home for s in (0, 8, 16)]
            for clip in clips:
                talker = np.resize(talkers[next(NUMBERS) % len(talkers)], len(clip))
                clip += cut(talker, 0, 10) * 10 ** (-below_db / 20)
            found = named(gallery, clips)[0] == np.repeat(home, 3)
            right.setdefault((below_db, around), []).extend(found)
    for (below_db, around), found in right.items():
        talker = f"{below_db} dB down, {around} s each side" if around else "none"
        row(f"Owners named; talker: {talker}", share(found))


def second_voice(recipe):
    """Takes that are cut: of one voice, and of 5 s of one then 4 s of another."""
    design = Design.new(Overrides(), recipe, fewvox.Registry.load())
    for folder in ("read/test", "children/test"):
        voices = list(recordings(folder).values())
        pairs = zip(voices, np.roll(np.arange(len(voices)), 1), strict=True)
        kinds = {
            "one voice": [cut(own, start, 9) for own in voices for start in (0, 9)],
            "two voices": [np.r_[cut(own, 0, 5), cut(voices[other], 0, 4)] for own, other in pairs],
        }
        for kind, takes in kinds.items():
            clips = fewvox.read_clips({str(n): (take, RATE) for n, take in enumerate(takes)})
            with record(clips, detect_with(design.recipe.detector)) as offered:
                kept = keep_main_voices(design, offered, [])
            row(f"Takes cut; {folder[:-5]}, {kind}", share([t.removed_seconds > 0 for t in kept]))


def new_room(recipe):
    """Strangers accepted in a room from which a person has enrolled one take of four."""
    takes, strangers = recordings("read/enrol"), recordings("read/strangers").values()
    random, accepted = np.random.default_rng(0), []
    for place, own in enumerate(list(takes.values())[::4]):

        def there(samples, place=place):
            clip = fewvox.Clip("clip", samples=samples, sample_rate=RATE)
            return bench.in_place(clip, place, bench.homes, random).samples

        pieces = [cut(own, 4 * take, 4) for take in range(4)]
        gallery = enrolled(recipe, {"owner": [*pieces[:3], there(pieces[3])]})
        clips = [(there(cut(other, s, 2)), RATE) for other in strangers for s in (0, 6, 12, 18)]
        accepted += map(bool, gallery.verify_each("owner", clips))
    row("Strangers accepted in the room of one take", share(accepted))


def tries_of(samples):
    starts = np.random.default_rng(0).uniform(0, len(samples) / RATE - 2, TRIES)
    return [cut(samples, start, 2) for start in starts]


def creeping(recipe):
    """The closest pairs of a set, and "relatives": owners themselves, 10% faster or slower."""
    for folder in ("read", "children"):
        takes, tests = recordings(f"{folder}/enrol"), recordings(f"{folder}/test")
        everyone = enrolled(recipe, {name: [cut(own, 0, 10)] for name, own in takes.items()})
        answers = named(everyone, [cut(own, 0, 10) for own in tests.values()], top=2)[1]
        rivals = [
            (rival.score, rival.speaker, name)
            for name, answer in zip(tests, answers, strict=True)
            for rival in answer.candidates
            if rival.speaker != name
        ]
        closest = sorted(rivals, reverse=True)[:2]
        cases = [("closest stranger", owner, tests[other]) for _, owner, other in closest]
        for (_, owner, _), speed in zip(closest, (0.9, 1.1), strict=True):
            cases.append(("relative", owner, soxr.resample(tests[owner], RATE * speed, RATE)))
        for kind, owner, samples in cases:
            gallery, tries = (
                enrolled(recipe, {owner: [cut(takes[owner], 0, 10)]}),
                tries_of(samples),
            )
            before = named(gallery, tries[-100:])[0] == owner
            names, answers = named(gallery, tries, learn=True)
            learnt = sum(bool(answer.learnt) for answer in answers)
            after = share(names[-100:] == owner)
            row(f"{folder}, {kind}", f"{learnt} learnt", f"named {after}, for {sum(before)}")


SCENES = {scene.__name__: scene for scene in (television, second_voice, new_room, creeping)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=list(SCENES))
    parser.add_argument("--recipe", default="voice-neural")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fewvox.FewvoxWarning)
    for name in arguments.scenes:
        SCENES[name](arguments.recipe)
