"""A pair's score depends on the pair alone, or the result says why not."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

import fewvox
from fewvox import FewvoxWarning
from fewvox.experiments import caveats
from fewvox.synthetic import speech_clips

SMALL = {"model.mixtures": 8}
OTHERS = speech_clips(range(20, 26), 2, seconds=1.5)


def by_pair(result):
    trials = result.trials
    pairs = zip(trials.enrolled_index, trials.clip_index, trials.scores, strict=True)
    return {(trials.enrolled[voice], trials.clips[clip]): score for voice, clip, score in pairs}


def test_a_narrowband_voice_scores_alike_with_any_list_and_any_company(enrol, test, tmp_path):
    first, second = enrol[0].speaker, enrol[2].speaker
    narrow = [
        replace(c, samples=soxr.resample(c.samples, 16000, 8000), sample_rate=8000)
        for c in enrol[:2]
    ]
    whole = fewvox.evaluate("gmm-linear", narrow + enrol[2:], test)
    recogniser = fewvox.Recogniser.train(
        fewvox.load_recipe("gmm-linear"), fewvox.Corpus(narrow + enrol[2:])
    )
    np.testing.assert_array_equal(whole.rankings.scores, recogniser.score(fewvox.Corpus(test)))
    assert whole.caveats == [f"{caveats.TWO_BANDS} {caveats.ALIGNED}"]
    rows = [(first, test[0].id, "target"), (second, test[0].id, "nontarget")]
    (tmp_path / "trials").write_text("".join(" ".join(row) + "\n" for row in rows))
    for result in (
        fewvox.evaluate("gmm-linear", narrow + enrol[2:], test, trials=tmp_path / "trials"),
        fewvox.evaluate("gmm-linear", narrow + enrol[2:4], test[:6]),
        fewvox.evaluate("gmm-linear", narrow, test[:3]),
    ):
        for pair, score in by_pair(result).items():
            assert score == pytest.approx(by_pair(whole)[pair], rel=1e-4)


class Centred(fewvox.Scorer):
    def apply(self, state, scores):
        mean = scores.values.mean(2, where=scores.valid, keepdims=True)
        return scores.with_values(scores.values - mean)


@pytest.mark.parametrize(
    ("scorers", "expected"),
    [(["standardise"], [caveats.RELATIVE]), (["centred"], [caveats.RELATIVE]), (["s-norm"], [])],
)
def test_scorers_that_look_at_other_voices_are_found(enrol, test, scorers, expected):
    recipe = fewvox.load_recipe(
        "gmm-ubm", SMALL | {"scorers": scorers}, fewvox.Registry.load([Centred])
    )
    assert fewvox.evaluate(recipe, enrol, test, background=OTHERS).caveats == expected


def test_a_ranking_fusion_is_relative_except_in_a_trial_list(enrol, test, tmp_path):
    branch = {"feature": "timbre", "model": "cosine"}
    table = {"branches": {"other": branch | {"feature": "mfcc"}, "leader": branch}}
    fusion = {"name": "fusion", "weights": [1.0, 1.0], "mode": "ranking", "gate_opens": -1}
    registry = fewvox.Registry.load()
    fused = fewvox.Recipe.from_table(table | {"scorers": [fusion]}, registry)
    leader = fewvox.Recipe.from_table({"branches": {"leader": branch}}, registry)
    assert fewvox.evaluate(fused, enrol, test).caveats == [caveats.RELATIVE]
    trials = tmp_path / "trials"
    trials.write_text(
        f"{enrol[0].speaker} {test[0].id} target\n{enrol[2].speaker} {test[0].id} nontarget\n"
    )
    listed, alone = (fewvox.evaluate(each, enrol, test, trials=trials) for each in (fused, leader))
    assert listed.caveats == []
    assert by_pair(listed) == pytest.approx(by_pair(alone))


@pytest.mark.parametrize("overlap", ["none given", "name", "content", "trained file"])
def test_a_background_that_has_heard_the_speakers_is_in_every_report(
    overlap, enrol, test, tmp_path
):
    copy = replace(enrol[0], speaker="other", samples=enrol[0].samples / 2)
    background = {
        "none given": None,
        "name": OTHERS + speech_clips([3], [9], seconds=1.5),
        "content": [*OTHERS, copy],
        "trained file": tmp_path / "background",
    }[overlap]
    if overlap == "trained file":
        fewvox.train_background("gmm-ubm", [*OTHERS, copy], settings=SMALL, output=background)
    result = fewvox.evaluate("gmm-ubm", enrol, test, settings=SMALL, background=background)
    assert result.caveats == [caveats.HEARD]
    for suffix in ("json", "csv", "md", "html") if overlap == "name" else ():
        fewvox.save_report(result, tmp_path / f"report.{suffix}")
        assert caveats.HEARD in (tmp_path / f"report.{suffix}").read_text("utf-8")


def test_a_copy_of_the_enrolment_as_background_gets_the_same_thresholds(enrol, test):
    options = {"settings": SMALL, "strangers": speech_clips(range(40, 60), seconds=2.0)}
    copies = [replace(clip, samples=clip.samples.copy()) for clip in enrol]
    own, given = (
        fewvox.evaluate("gmm-ubm", enrol, test, background=background, **options).open_set
        for background in (None, copies)
    )
    assert given == own


def test_strangers_stay_out_when_the_enrolled_are_in_the_background(shared):
    read = shared / "speech/read"
    people = fewvox.read_clips(read / "enrol-10s.csv")
    background = [replace(clip, speaker=f"x{clip.speaker}") for clip in people]
    result = fewvox.evaluate(
        "voice",
        people,
        fewvox.read_clips(read / "test-2s.csv")[::10],
        strangers=read / "strangers-2s.csv",
        background=background + fewvox.read_clips(read / "background.csv")[:10],
        settings={"detector": "energy", "augmentation.speeds": [0.9, 1, 1.1], "model.sounds": 8},
    )
    assert result.open_set.strangers_named < 0.15
    assert result.open_set.accepted_and_right > 0.4


def test_a_background_that_a_recipe_ignores_is_mentioned(enrol, test):
    with pytest.warns(FewvoxWarning, match="not used by vq: "):
        fewvox.compare(
            ["vq", "gmm-ubm"], enrol, test, background=OTHERS, settings=["gmm-ubm.model.mixtures=8"]
        )


def test_a_pattern_labels_the_background_folders_that_it_fits(tmp_path):
    for take, clip in enumerate(OTHERS[:4]):
        for path in (
            f"flat/{clip.speaker}_{take}.wav",
            f"nested/n{take // 2}/{take}.wav",
            f"bare/{take}.wav",
        ):
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(tmp_path / path, clip.samples, 16000)

    def speakers(*folders):
        opened = fewvox.Background.open(
            [tmp_path / each for each in folders], 0, "{speaker}_{take}.wav"
        )
        return np.unique([clip.speaker or "" for clip in opened.corpus.clips]).tolist()

    assert speakers("flat", "nested") == ["n0", "n1", "synthetic-20", "synthetic-21"]
    with pytest.warns(FewvoxWarning, match="each such clip counts as a speaker"):
        assert speakers("bare") == [""]
