"""Scenes from real use, with real speech and the offline recipe."""

import numpy as np
import pytest
import soundfile
from scipy import signal

from fewvox import Gallery
from fewvox.gallery.second_voices import bisect

RATE = 16000
HOME = "1221", "2830", "5105", "7127"


@pytest.fixture(scope="module")
def cut(shared):
    def cut(part, speaker, start, seconds):
        path = shared / f"speech/read/{part}/{speaker}.flac"
        samples = soundfile.read(path, seconds * RATE, start * RATE, dtype="float32")[0]
        return samples * 0.05 / samples.std()

    return cut


@pytest.fixture(scope="module")
def strangers(shared):
    return sorted(path.stem for path in (shared / "speech/read/strangers").iterdir())


def enrolled(path, takes):
    gallery = Gallery(path / "home.fewvox")
    source = {speaker: [(take, RATE) for take in own] for speaker, own in takes.items()}
    return gallery, gallery.enrol(source, recipe="voice")


def accepted(gallery, speaker, clips):
    return np.mean([a.accepted for a in gallery.verify_each(speaker, [(c, RATE) for c in clips])])


def test_a_household_is_named_on_its_microphones_and_warned_of_other_rooms(
    cut, strangers, tmp_path
):
    gallery, report = enrolled(tmp_path, {p: [cut("enrol", p, s, 6) for s in (0, 6)] for p in HOME})
    assert not [warning for entry in report for warning in entry.warnings]
    later = [(cut("enrol", p, start, 2), RATE) for p in HOME for start in (12, 14, 16, 18)]
    answers = gallery.identify(later)
    assert np.mean(np.equal([a.speaker or "" for a in answers], np.repeat(HOME, 4))) >= 0.7
    unknown = gallery.identify([(cut("strangers", p, 0, 2), RATE) for p in strangers])
    assert sum(bool(answer.reason) for answer in unknown) >= len(strangers) - 1
    confidences = ([answer.confidence for answer in each] for each in (unknown, answers))
    assert np.median(next(confidences)) < 0.2 < 0.6 < np.median(next(confidences))
    check = gallery.check()
    assert check.accepted_and_right < 0.6 < check.same_room_accepted_and_right
    assert all(entry.advice for entry in report)


def test_a_take_from_a_new_room_does_not_let_that_room_in(shared, cut, strangers, tmp_path):
    room = soundfile.read(shared / "sounds/rooms/ranch-house-bathroom-1-a.flac")[0]
    wind = soundfile.read(shared / "sounds/ambience/coffee-shop.flac")[0]

    def there(samples):
        samples = signal.fftconvolve(samples, room)[: len(samples)]
        return samples / samples.std() + 0.2 * wind[: len(samples)] / wind.std()

    takes = [cut("enrol", HOME[1], 4 * take, 4) for take in range(4)]
    gallery, _ = enrolled(tmp_path, {"owner": [*takes[:3], there(takes[3])]})
    clips = [there(cut("strangers", p, start, 2)) for p in strangers for start in (0, 6)]
    assert accepted(gallery, "owner", clips) <= 0.1


def test_a_second_voice_in_a_take_is_left_out(cut, strangers, tmp_path):
    pairs = (
        (cut("enrol", HOME[0], 5 * i, 5), cut("strangers", strangers[0], 4 * i, 4)) for i in (0, 1)
    )
    takes = {"owner": list(map(np.concatenate, pairs))}
    gallery, [entry] = enrolled(tmp_path, takes)
    assert sum("holds two voices" in warning for warning in entry.warnings) == 2
    assert all(3 < take.seconds < 5.5 for take in gallery.takes())
    assert (
        accepted(gallery, "owner", [cut("strangers", strangers[0], s, 2) for s in (12, 16, 20)])
        == 0
    )
    assert accepted(gallery, "owner", [cut("enrol", HOME[0], 11, 4)]) == 1
    assert enrolled(tmp_path, takes)[1][0].ignored == 2


@pytest.mark.parametrize("seed", range(5))
def test_two_groups_are_found_in_any_order(seed):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.arange(12) < 2 + seed)
    scores = 0.4 * np.equal.outer(groups, groups) + random.normal(0, 0.05, (12, 12))
    found, gap = bisect(scores)
    assert (found == groups).all() or (found != groups).all()
    assert gap == pytest.approx(0.4, abs=0.06)
    assert bisect(random.normal(0.4, 0.05, (12, 12)))[1] < 0.1
