"""Trial lists, and how their names find clips."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewvox.clips import Clip
from fewvox.errors import InputError
from fewvox.sources import match_trials, read_trials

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
    enrol, test, enrol_index, test_index = match_trials(trials, ENROL, TEST)
    voices = [(clip.id, clip.speaker) for clip in enrol]
    assert voices == [("e1", "ana"), ("e2", "ana"), ("e2", "ana/2.wav"), ("e3", "e3")]
    assert [trials.enrol_names[i] for i in enrol_index] == ["ana", "ana/2.wav", "e3", "ana"]
    assert [test[i].id for i in test_index] == ["t2", "t1", "t2", "t1"]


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


names = st.text("ab01/._-é", min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(names, names, st.booleans()), min_size=1, max_size=8),
    form=st.sampled_from([("{0}", "{1}", "{3}"), ("{2:d}", "{0}", "{1}")]),
    gap=st.sampled_from([" ", "\t", "  ", ",", "; "]),
)
def test_whatever_is_written_is_read_back(tmp_path_factory, rows, form, gap):
    lines = [gap.join(form).format(*row, "target" if row[2] else "nontarget") for row in rows]
    (path := tmp_path_factory.getbasetemp() / "trials").write_text("\n".join(lines), "utf-8")
    trials = read_trials(path)
    assert listed(trials) == rows
    assert trials.rows.tolist() == list(range(1, len(rows) + 1))
