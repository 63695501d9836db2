import pytest

from fewvox import Clip, InputError
from fewvox.diarization.rttm_reading import Rttm

LINE = "SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\n".format


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "turns.rttm").write_bytes(text.encode())
        return Rttm.read(tmp_path / "turns.rttm")

    return read


def test_a_file_reads_the_same_as_people_save_it(read, tmp_path):
    clean = read(LINE("talk", 0.5, 2, "Zoé") + LINE("talk", 3, 1, "ben")).turns
    assert clean == {"talk": [(0.5, 2.5, "Zoé"), (3, 4, "ben")]}
    assert Rttm.read(tmp_path).turns == clean
    messy = (
        "\ufeff;; a comment\r\nSPKR-INFO talk 1 <NA> <NA> <NA> unknown ben <NA>\r\n\r\n"
        "SPEAKER\ttalk\t1\t0.50\t2.0\t<NA>\t<NA>\tZoe\u0301\t<NA>\r\n"
        "  SPEAKER talk 1   3 1 <NA> <NA> ben"
    )
    assert read(messy).turns == clean
    assert read(LINE("talk", 0, 1, "Ana Li")).turns["talk"][0][2] == "Ana Li"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (LINE("talk", "0,5", 2, "a"), "line 2: is not RTTM"),
        (LINE("my talk", 0.5, 2, "a"), "line 2: is not RTTM"),
        (LINE("talk", "nan", 2, "a"), "line 2: is not RTTM"),
        ("SPEAKER talk 1 0 2", "line 2: is not RTTM"),
        ("00:00:01,000 --> 00:00:02,000", "line 2: is not RTTM"),
        (LINE("talk", 1, -2, "a"), "line 2: a turn cannot start at 1 s and last -2 s"),
        ("".join(LINE("talk", n, 1, n) for n in range(1001)), "limit of 1,000 speakers"),
    ],
    ids=range(7),
)
def test_a_bad_line_is_named(read, line, message):
    with pytest.raises(InputError, match=message):
        read(LINE("talk", 0, 1, "a") + line)


def test_recordings_are_matched_by_id_unless_both_are_alone(read):
    one, two = Clip("one", "one.wav"), Clip("two", "two.wav", start=2, end=3)
    assert read(LINE("other", 0, 1, "a")).turns_of([one]) == [[(0, 1, "a")]]
    both = read(LINE("two", 0, 9, "a") + LINE("two", 5, 1, "c") + LINE("one", 0, 1, "b"))
    assert both.turns_of([one, two]) == [[(0, 1, "b")], [(2, 3, "a")]]
    with pytest.raises(InputError, match="no turns of the recording 'tw0'; did you mean 'two'"):
        both.turns_of([Clip("tw0", "tw0.wav")])
