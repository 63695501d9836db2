"""Learning from use, and listing and erasing single takes."""

from dataclasses import replace

import numpy as np
import pytest

from fewvox import InputError
from fewvox.decisions.probes import on_telephone
from fewvox.gallery import learning
from galleries import contents, gallery_at, name, others, speech
from galleries import query as sql


@pytest.fixture(autouse=True)
def _sure_of_these_weak_models(monkeypatch):
    monkeypatch.setattr(learning, "SURE", 0.02)
    monkeypatch.setattr(learning, "LEAST_CONFIDENCE", 0.5)


def learnt_of(gallery, speaker=None):
    return [take for take in gallery.takes(speaker) if take.learnt]


def mixture(owner, other, share, takes):
    pairs = zip(speech([owner], takes), speech([other], takes), strict=True)
    return [replace(a, samples=(1 - share) * a.samples + share * b.samples) for a, b in pairs]


def test_a_batch_answers_as_one_clip_at_a_time_would(gallery, six_people, tmp_path):
    clips = [*speech([0, 100, 1], [2, 3]), *speech([0], [5]), *map(on_telephone, speech([0], [6]))]
    single = gallery_at(tmp_path / "single")
    single.path.write_bytes(six_people.read_bytes())
    unlearnt, together = gallery.identify(clips), gallery.identify(clips, learn=True)
    alone = [single.identify(clip, learn=True)[0] for clip in clips]
    assert [a.learnt for a in together] == [a.learnt for a in alone]
    assert [a.learnt for a in together] == [True, True, False, False, True, True, True, False]
    np.testing.assert_allclose(*([a.score for a in each] for each in (together, alone)), atol=0.02)
    assert together[0].score == unlearnt[0].score
    assert abs(together[6].score - unlearnt[6].score) > 0.05
    assert gallery.takes() == single.takes()


def test_learnt_takes_are_bounded_and_the_oldest_makes_way(gallery, monkeypatch):
    monkeypatch.setattr(learning, "MOST_LEARNT", 2)
    gallery.identify(speech([0], [2, 3]), learn=True)
    _, newer = learnt_of(gallery)
    assert gallery.verify(name(0), speech([0], [5]), learn=True).learnt
    assert [take.learnt for take in gallery.takes(name(0))] == [False, False, True, True]
    assert learnt_of(gallery)[0] == newer


def test_a_recording_is_learnt_once_and_enrolling_it_makes_it_enrolled(gallery):
    clips = speech([0], [0, 2, 2])
    assert [a.learnt for a in gallery.identify(clips, learn=True)] == [False, True, False]
    assert gallery.enrol(clips[1])[0].added == 1
    assert [take.learnt for take in gallery.takes(name(0))] == [False] * 3


def test_erasing_what_was_learnt_restores_the_gallery(gallery, six_people):
    gallery.identify(speech([0, 1], [2, 3]), learn=True)
    gallery.remove(name(0), learnt=True)
    assert {take.speaker for take in learnt_of(gallery)} == {name(1)}
    [(audio,)] = sql(gallery.path, "SELECT data FROM takes ORDER BY rowid DESC LIMIT 1")
    gallery.remove(learnt=True)
    assert contents(gallery.path) == contents(six_people)
    assert audio[-200:-160] not in gallery.path.read_bytes()


def test_a_voice_cannot_be_led_away_step_by_step(gallery):
    steps = [
        mixture(0, 100, share, [2 + step])[0] for step, share in enumerate(np.linspace(0, 1, 30))
    ]
    answers = gallery.identify(steps, learn=True)
    assert answers[0].learnt
    assert not any(answer.learnt for answer in answers[20:])
    assert not any(answer.speaker for answer in gallery.identify(speech([100], range(40, 46))))


def test_doubtful_tries_stop_a_lucky_one_until_the_owner_clears_them(gallery, monkeypatch):
    monkeypatch.setattr(learning._Learner, "_is_vouched_for", lambda *_: False)
    assert not any(a.learnt for a in gallery.identify(speech([0], [2, 3]), learn=True))
    monkeypatch.setattr(learning._Learner, "_is_vouched_for", lambda *_: True)
    later = gallery_at(gallery.path).identify(speech([0], [5, 6, 7]), learn=True)
    assert [answer.learnt for answer in later] == [False, False, True]


def test_removing_a_take_equals_never_enrolling_it(gallery, tmp_path):
    first, _ = gallery.takes(name(3))
    assert (first.seconds, first.learnt) == (1.91, False)
    gallery.remove(name(3), take=first.id.upper())
    never = gallery_at(tmp_path / "never")
    never.enrol(
        speech([0, 1, 2, 4, 5]) + speech([3], [1]), recipe="normalised", background=others()
    )
    assert contents(gallery.path) == contents(never.path)
    with pytest.raises(InputError, match=f"has no take '{first.id}'"):
        gallery.remove(name(3), take=first.id)


def test_learnt_takes_go_with_the_last_enrolled_one(gallery):
    assert gallery.identify(speech([0], [2]), learn=True)[0].learnt
    for take in gallery.takes(name(0))[:2]:
        gallery.remove(name(0), take=take.id)
    assert name(0).encode() not in gallery.path.read_bytes()
