"""Names that look the same are one speaker, while paths and ids keep every space."""

import pytest

from fewvox.core.errors import InputError
from fewvox.sources import match_trials, normalise_name, read_clips, read_trials


@pytest.mark.parametrize(
    "typed",
    [
        "José\u00a0Li",
        "José  Li",
        "José \t\u202f\u3000Li",
        "\ufeffJosé Li\u200b",
        "José \u200b Li",
        "\u202aJo\u00adsé Li\u202c \u200e",
        "Jose\u2060\u0301 Li",
    ],
)
def test_one_spelling_for_speakers_and_texts(make, typed):
    make("a.wav", ("list.csv", f'path,speaker,text\na.wav,"{typed}","{typed}"\n'))
    clips = [*read_clips("list.csv"), *read_clips("a.wav", speaker=typed, text=typed)]
    assert [(clip.speaker, clip.text) for clip in clips] == [("José Li", "José Li")] * 2


@pytest.mark.parametrize("name", ["علی\u200cرضا", "क्\u200dष", "👩\u200d🔬", "❤\ufe0f"])
def test_joiners_are_part_of_a_name(name):
    assert normalise_name(name) == name


def test_an_invisible_name_is_blank(problems_of):
    assert problems_of("a.wav", speaker="\u200b") == ["the speaker's name is blank"]


def test_folders_and_patterns_keep_their_paths(make):
    make("d/Ana  Li/take  1.wav", "d/Ana\u00a0Li/take  2.wav")
    expected = [("d/Ana  Li/take  1.wav", "Ana Li"), ("d/Ana\u00a0Li/take  2.wav", "Ana Li")]
    for pattern in (None, "{speaker}/take  {n}.wav"):
        assert [(c.path, c.speaker) for c in read_clips("d", pattern=pattern)] == expected


def test_kaldi_keys_stay_apart(make):
    make("a  b.wav", "a b.wav", ("d/wav.scp", "u a  b.wav\nu\u200b a b.wav\n"))
    assert [(c.id, c.path) for c in read_clips("d")] == [("u", "a  b.wav"), ("u\u200b", "a b.wav")]


def test_trials_merge_a_speakers_spellings_but_not_files(make):
    rows = "Ana  Li,a b,target\nAna\u00a0Li,a  b,target\na  b.wav,a b,target\na b.wav,a b,target"
    make("d/Ana Li/a b.wav", "d/Ana Li/a  b.wav", ("trials", rows))
    clips = read_clips("d")
    trials = read_trials("trials")
    enrol, test = match_trials(trials, clips, clips)
    assert trials.enrol_index.tolist() == [0, 0, 1, 2]
    assert [clip.path[9:] for clip in enrol] == ["a  b.wav", "a b.wav"] * 2
    assert [clip.path[9:] for clip in test] == ["a b.wav", "a  b.wav"]

    make(("trials", "a b,a b,target\na  b,a b,target\n"))
    with pytest.raises(InputError, match="'a b' and 'a  b' look the same but are no speaker"):
        match_trials(read_trials("trials"), clips, clips)
