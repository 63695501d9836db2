"""The test bench: speakers enrolled in one condition and tested in another.

Constants are chosen on `TUNING` and figures are reported on `REPORTED`. The two share no test
recording, room or noise. `FEWVOX_CORPORA` names a folder with clones of the repositories that
docs/accuracy.md lists.
"""

import csv
import os
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from degradations import RATE, equalise
from harness import SHARED, SPEECH
from scipy import signal

import fewvox
from fewvox import Clip
from fewvox.audio import decode_audio

CORPORA = Path(os.environ.get("FEWVOX_CORPORA", "corpora"))
TEST_SECONDS, ENROLMENT_SECONDS = 2, 10
TESTS_A_SPEAKER = 10
SNR_DB = (10, 25)


class Set(NamedTuple):
    enrolment: list[Clip]
    tests: list[Clip]
    """Of the enrolled speakers, and of strangers."""

    @property
    def has_texts(self):
        return bool(self.enrolment[0].text)


def samples_of(clip):
    return decode_audio(clip, RATE)


def with_samples(clip, samples, rate=RATE):
    fields = {"path": None, "start": 0, "end": None, "sample_rate": rate}
    return replace(clip, samples=np.asarray(samples, "f"), **fields)


def from_file(path, speaker, start=0, end=None):
    return Clip(f"{path}@{start}", str(path), speaker, start=start, end=end)


def loudest(clip, seconds=TEST_SECONDS):
    """The stretch of that length with the most energy."""
    samples = samples_of(clip)
    energy, length = np.cumsum(np.square(samples, dtype=float)), round(seconds * RATE)
    start = np.argmax(energy[length:] - energy[:-length]) if len(samples) > length else 0
    return with_samples(clip, samples[start : start + length])


def some(clips, most=TESTS_A_SPEAKER):
    """At most that many of each speaker's clips, evenly spaced."""
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.speaker].append(clip)
    return [
        own[int(place)]
        for own in groups.values()
        for place in np.linspace(0, len(own), min(most, len(own)), endpoint=False)
    ]


def listed(name, enrolment, tests, strangers, most=TESTS_A_SPEAKER):
    enrolled, tested, others = (
        fewvox.read_clips(SPEECH / name / f"{part}.csv") for part in (enrolment, tests, strangers)
    )
    return Set(enrolled, some(tested + others, most))


def digits(pattern=None):
    parts = (SPEECH / "digits" / part for part in ("enrol", "test"))
    return Set(*(fewvox.read_clips(part, pattern=pattern) for part in parts))


def word_takes():
    """The enrolment list of `words` alone: one take enrols, and the other tests."""
    clips = fewvox.read_clips(SPEECH / "words/enrol.csv")
    return Set(clips[::2], clips[1::2])


def split(recordings, takes):
    """Each speaker's first `takes` enrol. Every fourth speaker is a stranger."""
    enrolment, tests = [], []
    for number, (speaker, paths) in enumerate(sorted(recordings.items())):
        clips = [from_file(path, speaker) for path in paths]
        enrolment += clips[:takes] if number % 4 else []
        tests += map(loudest, some(clips[takes:], 8))
    return Set(enrolment, tests)


def common_voice(half):
    """Many languages, each speaker on their own microphone. The detector heard none of them."""
    recordings = defaultdict(list)
    for table in sorted(CORPORA.glob("rsample-100-cv-corpus-*/*/validated.tsv")):
        with table.open(encoding="utf-8") as lines:
            for line in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
                recordings[line["client_id"][:12]].append(table.parent / "clips" / line["path"])
    names = sorted(name for name, paths in recordings.items() if len(paths) >= 7)
    return split({name: sorted(recordings[name]) for name in names[half::2]}, 3)


def learners(is_child):
    """Speakers of speechocean762 who are not in `children`, all on like microphones."""
    root = CORPORA / "speechocean762"
    ages = dict(map(str.split, (root / "train/spk2age").read_text().splitlines()))
    used = {path.stem for path in (SPEECH / "children").glob("*/*.flac")}
    used |= {"0075", "0560"}  # Each matches another speaker as well as that one matches themself.
    names = sorted(n for n, age in ages.items() if n not in used and (int(age) < 16) == is_child)
    return split({name: sorted(root.glob(f"WAVE/SPEAKER{name}/*")) for name in names[:48]}, 4)


def readers():
    """The enrolment chapters of `read` alone."""
    enrolment, tests = [], []
    for clip in fewvox.read_clips(SPEECH / "read/enrol-uneven.csv"):
        seconds = len(samples_of(clip)) // RATE
        starts = range(ENROLMENT_SECONDS, seconds - TEST_SECONDS + 1, TEST_SECONDS)
        enrolment.append(replace(clip, end=ENROLMENT_SECONDS))
        tests += [from_file(clip.path, clip.speaker, at, at + TEST_SECONDS) for at in starts]
    return Set(enrolment, some(tests))


def celebrities():
    """Interviews from different days. A speaker with only one is a stranger."""
    enrolment, tests = [], []
    for folder in sorted(CORPORA.glob("SpeakerRecognition/test_clips/*")):
        days = [sorted(day.glob("*.wav")) for day in sorted(folder.iterdir())]
        days = [[from_file(path, folder.name) for path in day] for day in days]
        enrolment += days[0][:2] if days[1:] else []
        tests += [loudest(clip) for day in days[1:] or days for clip in day]
    return Set(enrolment, some(tests, 40))


def amharic(emotions):
    """Enrolled calm, and tested on other sentences. One with few calm takes is a stranger."""
    recordings = defaultdict(list)
    for path in sorted(CORPORA.glob("ASED_V1/0*/*.wav")):
        recordings[path.stem[-2:]].append(path)
    enrolment, tests = [], []
    for speaker, paths in recordings.items():
        calm = [path for path in paths if path.name.startswith("n")]
        takes = calm[:4] if len(calm) >= 10 else []
        enrolment += [from_file(path, speaker) for path in takes]
        rest = [path for path in paths if path.name[0] in emotions and path not in takes]
        tests += [from_file(path, speaker) for path in rest]
    return Set(enrolment, list(map(loudest, some(tests, 8))))


@cache
def homes():
    """Impulse responses and noises to report on."""
    return tuple(
        [samples_of(from_file(path, None)) for path in sorted(SHARED.glob(f"sounds/{kind}/*"))]
        for kind in ("rooms", "ambience")
    )


@cache
def public_rooms():
    """Those to tune on. The noises are rain, water, babble and a fan."""
    library = CORPORA / "IR-Library"
    paths = [
        p
        for kind in ("Hotels/[BG][au][te]*", "Shops")
        for p in sorted(library.glob(f"Rooms/Commercial/{kind}/**/*.wav"))
    ]
    rooms = [samples_of(from_file(path, None))[:RATE] for path in paths]
    talkers = fewvox.read_clips(SPEECH / "read/background.csv")[:12]
    babble = sum(
        each / each.std() for each in (np.resize(samples_of(t), 9 * RATE) for t in talkers)
    )
    fan = signal.lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=9 * RATE))
    water = [
        samples_of(from_file(path, None)) for path in sorted(library.glob("Phenomena/*/*.wav"))
    ]
    return rooms, [babble, fan, *water[:2]]


def in_place(clip, place, sounds, random):
    """The clip in the room, through the microphone and over the noise that `place` seeds."""
    fixed, (rooms, noises) = np.random.default_rng(place), sounds()
    room, noise = rooms[fixed.integers(len(rooms))], noises[fixed.integers(len(noises))]
    snr_db, samples = fixed.uniform(*SNR_DB), samples_of(clip)
    samples = signal.fftconvolve(samples, room[np.abs(room).argmax() :])[: len(samples)]
    noise = np.resize(np.roll(noise, random.integers(len(noise))), len(samples))
    samples += noise * samples.std() / max(noise.std(), 1e-9) * 10 ** (-snr_db / 20)
    return with_samples(clip, equalise(samples, fixed))


def across_rooms(make, sounds):
    """Each speaker enrols in a place of their own, and each test is in yet another."""
    (enrolment, tests), random = make(), np.random.default_rng(0)
    names = sorted({clip.speaker for clip in enrolment})
    return Set(
        [in_place(clip, names.index(clip.speaker), sounds, random) for clip in enrolment],
        [in_place(clip, 1000 + number, sounds, random) for number, clip in enumerate(tests)],
    )


def in_one_room(make, sounds, place):
    """Everyone, strangers included, shares a room, a microphone and a noise."""
    random = np.random.default_rng(0)
    return Set(*([in_place(clip, place, sounds, random) for clip in part] for part in make()))


def on_one_device(make):
    """Everyone shares a poor device, in a quiet and dry room."""
    path = CORPORA / "IR-Library/Speakers/Computers/Laptops/Laptop 2011 Light Speakers.wav"
    response = samples_of(from_file(path, None))[: RATE // 2]

    def through(clip):
        samples = samples_of(clip)
        return with_samples(clip, signal.fftconvolve(samples, response)[: len(samples)])

    return Set(*(list(map(through, part)) for part in make()))


def strained(make):
    """Tests up to 8% faster or slower and with another tone, in place of emotions."""
    (enrolment, tests), random = make(), np.random.default_rng(0)

    def strain(clip):
        played = soxr.resample(samples_of(clip), RATE * random.uniform(0.92, 1.08), RATE)
        return with_samples(clip, equalise(played, random))

    return Set(enrolment, list(map(strain, tests)))


def with_a_take_from(make, sounds, place):
    """Everyone's last take is from another room, in which all are then tested."""
    (enrolment, tests), random = make(), np.random.default_rng(0)
    last = {clip.speaker: number for number, clip in enumerate(enrolment)}.values()
    for number in last:
        enrolment[number] = in_place(enrolment[number], place, sounds, random)
    return Set(enrolment, [in_place(clip, place, sounds, random) for clip in tests])


def at_8_khz(make):
    def narrow(clip):
        return with_samples(clip, soxr.resample(samples_of(clip), RATE, 8000), 8000)

    return Set(*(list(map(narrow, part)) for part in make()))


def retimed(make, takes, seconds):
    """With only so many takes, and tests of that many seconds: cut down, or joined."""
    enrolment, tests = make()
    if seconds < TEST_SECONDS:
        return Set(some(enrolment, takes), [loudest(clip, seconds) for clip in tests])
    count, joined = seconds // TEST_SECONDS, []
    for _, own in groupby(tests, attrgetter("speaker")):
        clips = list(own)
        for start in range(0, len(clips) - count + 1, count):
            parts = map(samples_of, clips[start : start + count])
            joined.append(with_samples(clips[start], np.hstack(list(parts))))
    return Set(some(enrolment, takes), joined)


read = partial(listed, "read", "enrol-10s", "test-2s", "strangers-2s")
children = partial(listed, "children", "enrol-10s", "test-2s", "strangers-2s")
words = partial(listed, "words", "enrol", "test", "strangers", 12)
adults, contributors = partial(learners, False), partial(common_voice, 0)

TUNING = {
    "contributors": contributors,
    "contributors-rooms": partial(across_rooms, contributors, public_rooms),
    "contributors-8k": partial(at_8_khz, contributors),
    "adults": adults,
    "adults-short": partial(retimed, adults, 4, 0.7),
    "adults-long": partial(retimed, adults, 4, 8),
    "adults-one-take": partial(retimed, adults, 1, 2),
    "adults-8k": partial(at_8_khz, partial(in_one_room, adults, public_rooms, 1)),
    "adults-one-room": partial(in_one_room, adults, public_rooms, 2),
    "adults-one-room-short": partial(
        retimed, partial(in_one_room, adults, public_rooms, 2), 4, 0.7
    ),
    "adults-one-device": partial(on_one_device, adults),
    "adults-one-device-8k": partial(at_8_khz, partial(on_one_device, adults)),
    "adults-strained": partial(strained, adults),
    "adults-new-room": partial(with_a_take_from, adults, public_rooms, 5),
    "pupils": partial(learners, True),
    "pupils-8k": partial(at_8_khz, partial(learners, True)),
    "readers": readers,
    "readers-one-device": partial(on_one_device, readers),
    "readers-short": partial(retimed, readers, 1, 0.7),
    "readers-one-device-short": partial(retimed, partial(on_one_device, readers), 1, 0.7),
    "readers-one-device-8k": partial(at_8_khz, partial(on_one_device, readers)),
    "readers-rooms": partial(across_rooms, readers, public_rooms),
    "readers-one-room": partial(in_one_room, readers, public_rooms, 3),
    "readers-one-room-long": partial(retimed, partial(in_one_room, readers, public_rooms, 6), 1, 8),
    "readers-one-room-8k": partial(at_8_khz, partial(in_one_room, readers, public_rooms, 7)),
    "word-takes": word_takes,
    "word-takes-one-device": partial(on_one_device, word_takes),
    "word-takes-rooms": partial(across_rooms, word_takes, public_rooms),
    "word-takes-one-room": partial(in_one_room, word_takes, public_rooms, 4),
    "word-takes-8k": partial(at_8_khz, word_takes),
    "word-takes-one-room-8k": partial(at_8_khz, partial(in_one_room, word_takes, public_rooms, 8)),
}
REPORTED = {
    "read": read,
    "children": children,
    "languages": partial(common_voice, 1),
    "one-room": partial(in_one_room, read, homes, 0),
    "one-room-8k": partial(at_8_khz, partial(in_one_room, read, homes, 1)),
    "rooms": partial(across_rooms, read, homes),
    "days": celebrities,
    "emotions": partial(amharic, "fhsa"),
    "words": words,
    "digits": partial(digits, "{speaker}/{text}-{take}.wav"),
}
SETS = TUNING | REPORTED
