from dataclasses import replace

import numpy as np
import pytest
import soundfile

import fewvox
from fewvox import Clip, FewvoxWarning, InputError
from fewvox.pipeline.features import filling
from fewvox.synthetic import SAMPLE_RATE, speech_clips, word_clips


@pytest.fixture(scope="module")
def result(enrol, test):
    return fewvox.evaluate("vq", enrol, test)


def write_trials(path, lines):
    path.write_text("".join(f"{' '.join(line)}\n" for line in lines))
    return path


def kaldi_trials(speakers, clips):
    return [(s, c.id, "target" if s == c.speaker else "nontarget") for s in speakers for c in clips]


def test_the_result_measures_the_recognisers_own_scores(result, enrol, test):
    recogniser = fewvox.Recogniser.train(fewvox.load_recipe("vq"), fewvox.Corpus(enrol))
    scores = recogniser.score(fewvox.Corpus(test))
    guesses = np.array(recogniser.speakers)[scores.argmax(axis=1)]
    assert np.array_equal(result.rankings.scores, scores)
    assert result.error_rate == np.mean(guesses != [clip.speaker for clip in test]) < 0.5
    assert (result.speakers, result.tests) == (5, 15)
    assert list(result.seconds) == ["features", "enrol", "score"]
    assert all(result.seconds.values())


def test_a_result_can_be_repeated_from_its_provenance(result, enrol, test, tmp_path):
    (tmp_path / "vq.toml").write_text(result.provenance["recipe"])
    again = fewvox.evaluate(tmp_path / "vq.toml", enrol, test, seed=result.provenance["seed"])
    assert again.to_dict() | {"seconds": 0} == result.to_dict() | {"seconds": 0}
    louder = [replace(test[0], samples=1.1 * test[0].samples), *test[1:]]
    assert fewvox.evaluate("vq", enrol, louder).provenance["data"] != result.provenance["data"]


def test_a_silent_test_clip_is_an_error_and_is_reported(result, enrol, test):
    silent = replace(test[0], id="hush", samples=np.zeros(SAMPLE_RATE, np.float32))
    with pytest.warns(FewvoxWarning, match=r"count as errors \(1\):\n.*hush"):
        found = fewvox.evaluate("vq", enrol, [*test, silent])
    assert found.error_rate == pytest.approx((15 * result.error_rate + 1) / 16)
    assert len(found.unscored) == 1


def test_every_fault_in_the_lists_is_named_at_once():
    enrol = word_clips(2, 1, words=["sila"])
    test = [
        *word_clips(1, [1], words=["sila", "noma"]),
        *word_clips([7], 2, words=["sila"]),
        Clip("gone", "gone.wav", enrol[0].speaker),
        replace(enrol[0], id="anonymous", speaker=None),
    ]
    with pytest.raises(InputError) as raised:
        fewvox.evaluate("hmvqm", enrol, test, strangers="nowhere.csv")
    causes = ["nowhere.csv", "no speaker", "text 'noma'", "1 more like it", "gone.wav"]
    assert len(raised.value.problems) == len(causes)
    assert all(cause in line for cause, line in zip(causes, raised.value.problems, strict=True))


def test_broken_audio_on_both_sides_is_refused_before_enrolment(enrol, test, monkeypatch):
    monkeypatch.delattr(fewvox.Recogniser, "train")
    broken = np.full(SAMPLE_RATE, np.nan, np.float32)
    with pytest.raises(InputError, match=r"(?s)first.*second"):
        fewvox.evaluate(
            "vq",
            [*enrol, replace(enrol[0], id="first", samples=broken)],
            [*test, replace(test[0], id="second", samples=broken)],
        )


def test_a_copy_of_an_enrolment_clip_is_pointed_out(enrol, test):
    with pytest.warns(FewvoxWarning, match="1 of 16 test clips overlap, such as copy"):
        fewvox.evaluate("vq", enrol, [*test, replace(enrol[3], id="copy")])


def test_only_segments_that_overlap_are_pointed_out(enrol, tmp_path):
    path = tmp_path / "long.wav"
    soundfile.write(path, np.concatenate([clip.samples for clip in enrol[:3]]), SAMPLE_RATE)

    def segment(start, end):
        return Clip(f"from {start}", str(path), "ana", start=start, end=end)

    with pytest.warns(FewvoxWarning, match="1 of 3 test clips overlap, such as from 3 with from 2"):
        fewvox.evaluate("vq", [segment(2, 4)], [segment(0, 2), segment(3, 5), segment(4, None)])


def test_a_complete_trial_list_gives_the_same_measures(result, enrol, test, tmp_path):
    lines = kaldi_trials(result.rankings.speakers[::-1], test)
    listed = fewvox.evaluate("vq", enrol, test, trials=write_trials(tmp_path / "trials", lines))
    assert listed.rankings.scores[:, ::-1] == pytest.approx(result.rankings.scores, rel=1e-4)
    assert (listed.error_rate, listed.eer) == (result.error_rate, result.eer)


def test_a_partial_trial_list_keeps_its_order_and_has_no_error_rate(result, enrol, test, tmp_path):
    lines = kaldi_trials(result.rankings.speakers, test)[::2]
    listed = fewvox.evaluate("vq", enrol, test, trials=write_trials(tmp_path / "trials", lines))
    fewvox.save_scores(listed, tmp_path / "scores")
    written = [line.split() for line in (tmp_path / "scores").read_text().splitlines()]
    assert [line[:2] for line in written] == [list(line[:2]) for line in lines]
    expected = result.rankings.scores.T.ravel()[::2]
    assert [float(line[2]) for line in written] == pytest.approx(expected, rel=1e-4)
    assert listed.error_rate is None


def test_clips_may_be_on_both_sides_of_a_trial_list_but_not_of_one_trial(test, tmp_path):
    lines = [
        (str(int(a.speaker == b.speaker)), a.id, b.id)
        for a in test[:6]
        for b in test[:6]
        if a is not b
    ]
    assert fewvox.evaluate("vq", test, test, trials=write_trials(tmp_path / "a", lines)).eer < 0.5
    lines.append(("1", test[0].id, test[0].id))
    with pytest.warns(FewvoxWarning, match="1 of 6 test clips overlap"):
        fewvox.evaluate("vq", test, test, trials=write_trials(tmp_path / "b", lines))


def test_strangers_do_not_move_the_threshold():
    enrol, test = speech_clips(8, 2, seconds=2.0), speech_clips(8, range(2, 5), seconds=2.0)
    strangers = speech_clips(range(100, 110), 1, seconds=2.0)
    fair = fewvox.evaluate("vq", enrol, test, strangers=strangers).open_set
    impostors = [replace(clip, speaker=None) for clip in test]
    unfair = fewvox.evaluate("vq", enrol, test, strangers=impostors).open_set
    assert fair.strangers == 10
    assert fair.strangers_named < fair.accepted_and_right == unfair.accepted_and_right
    assert unfair.strangers_named == pytest.approx(
        fair.accepted_and_right + fair.accepted_and_wrong
    )


def test_compared_recipes_share_their_features(result, enrol, test, monkeypatch):
    extracted, extract = [], filling.extract

    def counted(*job):
        frames = extract(*job)
        extracted.extend(frames)
        return frames

    monkeypatch.setattr(filling, "extract", counted)
    small = fewvox.load_recipe("vq", {"model.codewords": 2})
    comparison = fewvox.compare([small, "vq"], enrol, test)
    assert len(extracted) == len(enrol) + len(test)
    assert [each.recipe for each in comparison] == ["vq", "vq (2)"]
    assert np.array_equal(comparison[1].rankings.scores, result.rankings.scores)


def test_hmvqm_beats_the_discrete_hmm_on_real_words(shared):
    words = shared / "speech/words"
    comparison = fewvox.compare(["dhmm", "hmvqm"], words / "enrol.csv", words / "test.csv")
    assert comparison.best.recipe == "hmvqm"
    assert comparison.best.error_rate <= 0.17
    assert comparison.differences[0].significant
