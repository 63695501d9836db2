"""What `enrol` and `check` notice in the enrolment speech."""

import pytest

from fewvox import InputError
from galleries import gallery_at, name, others, speech


def warnings_of(report):
    return [warning for entry in report for warning in entry.warnings]


def test_honest_takes_draw_no_warning(gallery):
    assert not warnings_of(gallery.enrol(speech(range(6, 10), range(3))))


@pytest.mark.parametrize(
    ("actual", "cause"),
    [(2, "more like synthetic-02 than"), (77, "unlike the other takes of")],
)
def test_a_take_of_someone_else_is_pointed_out(gallery, actual, cause):
    wrong = speech([actual], [7], speaker=name(9), id="wrong")
    report = gallery.enrol(speech([9], range(5)) + wrong)
    assert warnings_of(report) == [f"wrong: sounds {cause} synthetic-09"]


@pytest.mark.parametrize("people", [1, 12])
def test_one_person_under_two_names_is_pointed_out(tmp_path, people):
    gallery = gallery_at(tmp_path / "g")
    gallery.enrol(speech(range(people)), recipe="normalised", background=others())
    [warning] = warnings_of(gallery.enrol(speech([0], [2, 3], speaker="alias")))
    assert warning.startswith("alias and synthetic-00 sound like one person")


def test_check_finds_the_pair_that_is_confused(gallery):
    clean = gallery.check()
    assert (clean.speakers_tested, clean.tests, clean.same_room_error_rate) == (6, 12, 0)
    assert clean.same_room_accepted_and_right > max(clean.accepted_and_right, 0.5)
    gallery.enrol(speech([4], [2, 3], speaker="alias"))
    found = gallery.check()
    worst = found.confusions[0]
    assert {worst.speaker, worst.rival} == {"alias", name(4)}
    assert found.error_rate >= worst.mistaken / worst.clips / 7 > 0


def test_check_halves_a_lone_take_and_says_when_it_cannot(tmp_path):
    long, short = gallery_at(tmp_path / "long"), gallery_at(tmp_path / "short")
    long.enrol(speech(range(3), [0], seconds=3.5), recipe="raw")
    assert long.check().tests == 6
    short.enrol(speech(range(3), [0], seconds=0.8), recipe="raw")
    with pytest.raises(InputError, match="no speech to hold out"):
        short.check()
