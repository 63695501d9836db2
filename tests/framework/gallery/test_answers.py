from dataclasses import replace

import jax.monitoring
import numpy as np
import pytest

from fewvox import InputError, NoThresholdError
from fewvox.decisions.probes import on_telephone
from fewvox.gallery import answering
from fewvox.synthetic import word_clips
from galleries import Centroid, gallery_at, name, others, speech
from sounds import non_speech

STRANGERS = speech(range(100, 180), takes=[0])


def share(answers):
    return np.mean([bool(answer) for answer in answers])


@pytest.mark.parametrize("band", [lambda clip: clip, on_telephone], ids=["wide", "telephone"])
def test_owners_are_named_and_strangers_are_not(gallery, band, monkeypatch):
    monkeypatch.setattr(Centroid, "size", None)  # Nothing may be trained in order to answer.
    tests = speech(range(6), takes=range(2, 6))
    answers = gallery.identify(map(band, tests))
    assert share(a.speaker == clip.speaker for a, clip in zip(answers, tests, strict=True)) > 0.5
    assert all((a.speaker is not None) == (a.score > a.threshold) for a in answers)
    assert all((a.speaker is None) == bool(a.reason) and 0 <= a.confidence <= 1 for a in answers)
    strangers = list(map(band, STRANGERS))
    named = [
        share(a.speaker for a in gallery.identify(strangers, false_alarms=r)) for r in (0.05, 0.5)
    ]
    assert named[0] <= 0.1 < named[1]
    assert all(answer.speaker for answer in gallery.identify(strangers, closed_set=True))


def test_one_person_is_verified(tmp_path):
    gallery = gallery_at(tmp_path / "g")
    gallery.enrol(speech([0], range(4)), recipe="normalised", background=others())
    assert share(gallery.verify_each(name(0), speech([0], range(4, 12)), false_alarms=0.05)) > 0.5
    assert share(gallery.verify_each(name(0), STRANGERS)) <= 0.025
    assert not gallery.verify(name(0), STRANGERS[0])
    with pytest.raises(InputError, match="one clip, not 2"):
        gallery.verify(name(0), STRANGERS[:2])
    with pytest.raises(InputError, match="holds no speech"):
        gallery.verify(name(0), (np.zeros(16000), 16000))


def test_raw_scores_of_one_person_get_no_threshold(tmp_path):
    gallery = gallery_at(tmp_path / "g")
    gallery.enrol(speech([0]), recipe="raw")
    with pytest.raises(NoThresholdError, match="--closed-set"):
        gallery.identify(speech([0]))
    assert gallery.identify(STRANGERS[0], closed_set=True)[0].speaker == name(0)


def test_a_background_of_the_enrolled_themselves_still_meets_the_rate(tmp_path):
    gallery = gallery_at(tmp_path / "g")
    gallery.enrol(speech(range(12)), recipe="gmm-ubm", settings={"model.mixtures": 32})
    assert share(answer.speaker for answer in gallery.identify(STRANGERS)) <= 0.1
    assert share(answer.speaker for answer in gallery.identify(speech(range(12), [2]))) > 0.5


def test_what_is_not_speech_never_gets_a_name(gallery):
    sounds = [(samples, 16000) for samples in [np.zeros(16000), *non_speech(0).values()]]
    answers = gallery.identify([*sounds, "missing.wav", *speech([0], [0])], closed_set=True)
    assert [answer.speaker for answer in answers] == [None] * (len(sounds) + 1) + [name(0)]
    assert all("holds no speech" in answer.error for answer in answers[:-2])
    assert "no such file" in answers[-2].error


@pytest.mark.parametrize("rate", [0, 1, 5, -0.1, float("nan")])
def test_a_rate_must_be_a_share(gallery, rate):
    with pytest.raises(InputError, match=r"0\.05 is for 5%"):
        gallery.identify(speech([0]), false_alarms=rate)


def test_a_text_picks_the_voices_that_said_it(tmp_path):
    gallery = gallery_at(tmp_path / "g")
    gallery.enrol(word_clips(4, words=["sila"]) + word_clips([4], words=["noma"]), recipe="worded")
    [clip] = word_clips([4], [2], words=["noma"])
    texts = ("noma", None, "sila", "nomad")
    own, untexted, other, unknown = gallery.identify([replace(clip, text=t) for t in texts], top=9)
    assert [len(answer.candidates) for answer in (own, untexted, other)] == [1, 5, 4]
    assert untexted.candidates[0] == own.candidates[0]
    assert "nobody has enrolled the text 'nomad'; did you mean 'noma'?" in unknown.error
    with pytest.raises(InputError, match="synthetic-00 has not enrolled the text 'noma'"):
        gallery.verify(name(0), clip)


def test_wideband_and_telephone_speakers_share_a_gallery(gallery):
    gallery.enrol(map(on_telephone, speech([9])))
    answers = gallery.identify(speech([9, 0], [0]))
    assert [answer.speaker for answer in answers] == [name(9), name(0)]


def test_a_loaded_gallery_follows_the_file(gallery):
    [clip] = speech([0], [0])
    assert gallery.identify(clip)[0].speaker == name(0)
    gallery_at(gallery.path).remove(name(0))
    assert name(0) not in [each.speaker for each in gallery.identify(clip, top=6)[0].candidates]


def test_a_change_between_reading_the_two_bands_is_not_mixed_in(gallery, monkeypatch):
    identify = answering.Loaded.answer

    def interrupted(*arguments):
        monkeypatch.undo()
        gallery_at(gallery.path).remove(name(0))
        return identify(*arguments)

    monkeypatch.setattr(answering.Loaded, "answer", interrupted)
    [answer] = gallery.identify(on_telephone(speech([1], [0])[0]), top=6)
    assert (answer.speaker, len(answer.candidates)) == (name(1), 5)


def test_no_length_compiles_after_warming_up(gallery):
    gallery.warm_up()
    clips = [clip for s in (0.4, 0.9, 1.2, 2.7, 5.5, 11, 24) for clip in speech([0], [0], s)]
    events = []

    def note(event, *_, **__):
        events.append(event)

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        answers = gallery.identify(clips + list(map(on_telephone, clips)))
    finally:
        jax.monitoring.unregister_event_duration_listener(note)
    assert not any(answer.error for answer in answers)
    assert not [event for event in events if "compile" in event]
