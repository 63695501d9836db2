"""Trial lists, and how their names find clips."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fewvox.core.clips import Clip
from fewvox.core.errors import InputError
from fewvox.sources import match_trials, read_clips, read_trials

ENROL = [
    Clip("e1", "/d/enrol/ana/1.wav", "ana"),
    Clip("e2", "/d/enrol/ana/2.wav", "ana"),
    Clip("e3", "/d/enrol/José/1.wav", "José"),
]
TEST = [Clip("t1", "/d/test/x/1.wav"), Clip("t2", "/d/test/y/1.wav")]


def listed(trials):
    columns = zip(trials.enrol_index, trials.test_index, trials.targets, strict=True)
    return [(trials.enrol_names[e], trials.test_names[t], target) for e, t, target in columns]


def problems(make, text):
    make(("trials", text))
    with pytest.raises(InputError) as caught:
        match_trials(read_trials("trials"), ENROL, TEST)
    return list(caught.value.problems)


@pytest.mark.parametrize(
    "text",
    [
        "1 t1 target\nJosé t2 nontarget\n",
        "1 1 t1\n0 José t2",
        "1 t1 1\nJosé t2 0",
        "enrol,test,label\r\n1,t1,1\r\nJosé,t2,0\r\n",
        "Trial list 1\n1 t1 target\n0 José t2",
        "\ufeff1\tt1\tTarget \r\n\r\n# next\r\nJose\u0301   t2  NONTARGET\r\n",
        'My trial list\nenrol;test;label\n1;t1;target;\n"José";"t2";nontarget\n;;\n',
        "1, t1, target\nJosé, t2, non-target\n",
    ],
)
def test_forms(make, text):
    make(("trials", text))
    assert listed(read_trials("trials")) == [("1", "t1", True), ("José", "t2", False)]


def test_names_are_speakers_ids_or_the_ends_of_paths(make):
    make(("trials", "ana t2 target\nana/2.wav x\\1.wav target\ne3 y/1 nontarget\nana ./x/1 target"))
    trials = read_trials("trials")
    enrol, test = match_trials(trials, ENROL, TEST)
    voices = [(clip.id, clip.speaker) for clip in enrol]
    assert voices == [("e1", "ana"), ("e2", "ana"), ("e2", "ana/2.wav"), ("e3", "e3")]
    names = [trials.enrol_names[i] for i in trials.enrol_index]
    assert names == ["ana", "ana/2.wav", "e3", "ana"]
    assert [test[i].id for i in trials.test_index] == ["t2", "t1", "t2", "t1"]


def test_unknown_and_ambiguous_names_are_each_listed_once(make):
    assert problems(make, "ana t1 target\nben t9 target\nben 1.wav target\nana st/x/1 target") == [
        "trials, row 2: 'ben' is no enrolment speaker or clip",
        "trials, row 2: 't9' is no test clip",
        "trials, row 3: '1.wav' could be t1 or t2",
        "trials, row 4: 'st/x/1' is no test clip",
    ]


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("ana t1 target\nana t2\nana t2 maybe\n", ["trials, row 2", "trials, row 3"]),
        ("ana t1 tagret\nana t2 target\n", ["trials, row 1"]),
        ("ana t1\nana t2\n", ["trials"]),
        ("", ["trials"]),
    ],
)
def test_a_mistyped_row_is_never_skipped(make, text, places):
    assert [problem.split(":")[0] for problem in problems(make, text)] == places


@pytest.mark.parametrize(
    ("last_row", "first_trial"), [("7 5 1", ("1", "5", False)), ("1 5 7", ("5", "0", True))]
)
def test_one_row_settles_a_list_of_numbers(make, last_row, first_trial):
    make(("trials", "1 5 0\n" * 500 + last_row))
    assert listed(read_trials("trials"))[:500] == [first_trial] * 500


def test_a_list_that_reads_both_ways_is_refused(make):
    [problem] = problems(make, "1 5 0\n0 6 1\n")
    assert problem.startswith("trials, row 1: could be `1|0 enrol test` or `enrol test 1|0`")


def test_a_list_keeps_its_label_at_one_end(make):
    assert problems(make, "ana t1 1\nana t2 0\n1 ana t2\n") == [
        "trials, row 3: expected `enrol test target|nontarget` or `enrol test 1|0`"
    ]


def test_cn_celeb_names_wav_files_and_ships_flac(make):
    tests = ["eval/test/id00800-singing-01-001.flac", "eval/test/id00801-vlog-01-002.flac"]
    rows = (
        "id00800-enroll test/id00800-singing-01-001.wav 1\n"
        "id00800-enroll test/id00801-vlog-01-002.wav 0\n"
    )
    make("eval/enroll/id00800-enroll.flac", *tests, ("trials.lst", rows))
    trials = read_trials("trials.lst")
    enrol, test = match_trials(trials, read_clips("eval/enroll"), read_clips("eval/test"))
    assert [clip.path for clip in enrol + test] == ["eval/enroll/id00800-enroll.flac", *tests]
    assert trials.targets.tolist() == [True, False]


def test_the_extension_as_written_wins(make):
    make(("trials", "ana a.wav 1\nana a.flac 0\n"))
    clips = [Clip("flac", "/d/a.flac"), Clip("wav", "/d/a.wav")]
    assert [c.id for c in match_trials(read_trials("trials"), ENROL, clips).test] == ["wav", "flac"]


names = st.text("ab01/._-é", min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(names, names, st.booleans()), min_size=1, max_size=8),
    form=st.sampled_from([("{0}", "{1}", "{3}"), ("{2:d}", "{0}", "{1}"), ("{0}", "{1}", "{2:d}")]),
    gap=st.sampled_from([" ", "\t", "  ", ",", "; "]),
)
def test_whatever_is_written_is_read_back(tmp_path_factory, rows, form, gap):
    assume(any({enrol, test}.isdisjoint("01") for enrol, test, _ in rows))
    lines = [gap.join(form).format(*row, "target" if row[2] else "nontarget") for row in rows]
    (path := tmp_path_factory.getbasetemp() / "trials").write_text("\n".join(lines), "utf-8")
    trials = read_trials(path)
    assert listed(trials) == rows
    assert trials.rows.tolist() == list(range(1, len(rows) + 1))
