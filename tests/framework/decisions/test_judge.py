import numpy as np
import pytest

import fewvox
from fewvox import Corpus, Judge, Recogniser
from fewvox.decisions import UNKNOWN, probes
from galleries import others, registry, speech


def judged(recipe, enrolment, background=None):
    recogniser = Recogniser.train(recipe, enrolment, background=background)
    return recogniser, Judge.train(recogniser, enrolment)


def test_a_stored_judge_decides_as_the_first_did():
    recipe = fewvox.load_recipe("normalised", registry=registry())
    recogniser, judge = judged(recipe, Corpus(speech(range(3), range(4))), others())
    clips = speech([0, 100], [5]) + speech([1], [5], seconds=6)
    tests = Corpus([*clips, *map(probes.on_telephone, clips)])
    scores, stored = recogniser.score(tests), Judge.from_bytes(judge.to_bytes())
    np.testing.assert_array_equal(
        *(each.thresholds(tests, scores, 0.05) for each in (judge, stored))
    )
    assert stored.name(tests, scores)[:3].tolist() == [0, UNKNOWN, 1]


def test_a_probe_scores_as_it_would_if_its_speaker_were_not_enrolled():
    recipe = fewvox.load_recipe("raw", {"scorers": ["standardise"]}, registry())
    everyone, rest = (Recogniser.train(recipe, Corpus(speech(range(n, 5)))) for n in (0, 1))
    probe = Corpus(speech([0], [2]))
    [[own, *found]] = everyone.score_as_strangers(probe)
    assert own == -np.inf
    np.testing.assert_allclose(found, rest.score(probe)[0], atol=1e-4)


def test_a_large_gallery_decodes_only_a_sample(monkeypatch):
    monkeypatch.setattr(probes, "MOST_PROBES", 30)
    clips = speech(range(100, 160), [0])
    recogniser, _ = judged(fewvox.load_recipe("raw", registry=registry()), Corpus(clips))
    untouched = Corpus(clips)
    Judge.train(recogniser, untouched).to_bytes()
    assert sum(facts is not None for facts in untouched.facts) == 30


@pytest.mark.parametrize("size", [1, 4])
def test_real_strangers_stay_unknown_however_long_they_talk(shared, size):
    recipe, folder = fewvox.load_recipe("voice"), shared / "speech/read"
    background = fewvox.Background.shipped_with(recipe)
    people = fewvox.read_clips(folder / "enrol-10s.csv")
    sets = [Corpus(fewvox.read_clips(folder / f"test-{s}s.csv")[::n]) for s, n in [(2, 5), (10, 1)]]
    rates = []
    for first in range(0, 24, 4):
        recogniser, judge = judged(recipe, Corpus(people[first : first + size]), background)
        for tests in sets:
            names = np.array([*recogniser.speakers, ""])[judge.name(tests, recogniser.score(tests))]
            truth = np.array([clip.speaker for clip in tests.clips])
            known = np.isin(truth, recogniser.speakers)
            rates.append([np.mean(names[~known] != ""), np.mean(names[known] == truth[known])])
    named, right = np.reshape(rates, (-1, 2, 2)).mean(0).T
    assert named.max() <= 0.1
    assert right.min() > 0.5
