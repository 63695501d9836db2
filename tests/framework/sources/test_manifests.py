"""Manifests give the same clips however they were saved, or a message that names the cause."""

import csv
import gzip
import json
import tracemalloc
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewvox.core import files
from fewvox.core.errors import InputError
from fewvox.sources import listing, read_clips

EXPECTED = [("d/a.wav", "007", 0.5, 2.25), ("d/b c.wav", "NA", 0, None)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifests")
    (folder / "d").mkdir()
    for name in ("a.wav", "b c.wav", "José.wav"):
        (folder / "d" / name).write_bytes(b"RIFF")
    return folder


def read(folder, content, name="list.csv", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_clips(folder / name, **options)


def problems(folder, content, name="list.csv"):
    with pytest.raises(InputError) as caught:
        read(folder, content, name)
    return [problem.replace(f"{folder}/", "") for problem in caught.value.problems]


def summary(folder, clips):
    return [(Path(c.path).relative_to(folder).as_posix(), c.speaker, c.start, c.end) for c in clips]


TABLES = {
    "clean": "path,speaker,start,end\nd/a.wav,007,0.5,2.25\nd/b c.wav,NA,,\n",
    "excel": "\ufeffpath,speaker,start,end\r\nd/a.wav,007,0.5,2.25\r\nd/b c.wav,NA,,\r\n,,,\r\n",
    "old mac": "path,speaker,start,end\rd/a.wav,007,0.5,2.25\rd/b c.wav,NA",
    "semicolons": "sep=;\npath;speaker;start;end\nd/a.wav;007;0,5;2,250\nd/b c.wav;NA;;\n",
    "tabs": "path\tspeaker\tstart\tend\nd/a.wav\t007\t0,5\t2,250\nd/b c.wav\tNA\t\t\n",
    "quoted": '"path","speaker","start","end"\n'
    '"d/a.wav","007","0,5","2,25"\n"d/b c.wav","NA",NA,NA',
    "headings": " End (s),SPEAKER_ID,Start Time,File Name\n2.25,007,.5,d/a.wav\n,NA,,d/b c.wav\n",
    "extras": "id,path,file,speaker,start,end,note\n"
    '1,d/a.wav,x,007,.5,2.25,"a,\nb"\n2,d/b c.wav,,NA',
    "title": "Audio\nFile of each speaker\n\npath,speaker,start,end\nd/a.wav,007,0.5,2.25\n\n"
    "# second day\npath,speaker,start,end\nd/b c.wav,NA\n",
    "typed": "path , speaker , start , end\nd\\a.wav , 007 , 0:00.5 , 2.25 s\nd\\b c.wav, NA, -, -",
    "spaces": 'path    speaker start end\nd/a.wav 007     0.5   2.25\n"d/b c.wav" NA\n',
    "duration": "path,speaker,offset,duration\nd/a.wav,007,0.5,1.75\nd/b c.wav,NA,,\n",
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("name", ["list.csv", "LIST.TSV", "list.txt"])
def test_tables(folder, kind, name):
    assert summary(folder, read(folder, TABLES[kind], name)) == EXPECTED


RECORDS = [
    {"path": "d/a.wav", "speaker": "007", "start": 0.5, "end": "2.25", "tags": [1]},
    {"Speaker": "NA", "audio_filepath": "d\\b c.wav", "end": None},
]
LINES = "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.jsonl", LINES),
        ("list.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)),
        ("list.json", json.dumps(RECORDS, indent=2)),
    ],
    ids=["lines", "gzip", "array"],
)
def test_json(folder, name, content):
    assert summary(folder, read(folder, content, name)) == EXPECTED


def test_a_json_number_is_a_name_as_written(folder):
    assert read(folder, '{"path": "d/a.wav", "speaker": 1.10}', "a.jsonl")[0].speaker == "1.10"


def test_a_text_may_be_wrapped(folder):
    assert read(folder, 'path,text\nd/a.wav,"Open up.\nNow!"')[0].text == "Open up. Now!"


def test_a_bare_list_of_paths(folder):
    assert [c.id for c in read(folder, "d/a.wav\n\nd/b c.wav\n")] == ["d/a.wav", "d/b c.wav"]


def test_the_two_spellings_of_an_accent_are_one(folder):
    apart = unicodedata.normalize("NFD", "José")
    first, second = read(folder, f"path,speaker\nd/José.wav,José\nd/{apart}.wav,{apart}\n")
    assert first.speaker == second.speaker == "José"
    assert Path(second.path).exists()


def test_ids_are_readable_and_unique(folder):
    rows = "path,start,end,channel\nd/a.wav\nd/a.wav,0,2\nd/a.wav,2,,right\nd/a.wav\nd/a.wav\n"
    ids = ["d/a.wav", "d/a.wav@0-2", "d/a.wav@2-:1", "d/a.wav#2", "d/a.wav#3"]
    assert [clip.id for clip in read(folder, rows)] == ids


def test_a_path_may_be_relative_to_the_working_folder(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    assert read(tmp_path, "path\nd/a.wav\n")[0].path == "d/a.wav"


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("1:02:03.5", 3723.5),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1 234", 1234),
        ("1e2", 100),
        ("０．５", 0.5),
    ],
)
def test_times(folder, cell, seconds):
    assert read(folder, f'path,start\nd/a.wav,"{cell}"\n')[0].start == seconds


def test_every_bad_row_is_listed_at_once(folder):
    rows = [
        "path,speaker,start,end,channel",
        "d/a.wav,ana,0,1",
        "gone.wav,ana,soon,,top",
        ",ana",
        "d/a.wav,ana,3,2",
        "d/a.wav,ana,0,5,1,5",
        'd/a.wav,ana,"1,234"',
        "d/a.wav,ana,-1,inf",
        "scheme://host.invalid/a.wav,ana",
    ]
    assert problems(folder, "\n".join(rows)) == [
        "list.csv, row 3: start 'soon' is not a time; write seconds, such as 1.5",
        "list.csv, row 3: channel 'top' is not a number from 0, or left or right",
        "list.csv, row 3: gone.wav: no such file",
        "list.csv, row 4: the path is blank",
        "list.csv, row 5: d/a.wav: the segment ends at 2 s, not after its start at 3 s",
        "list.csv, row 6: has 6 cells under 5 headings; put quotes round a cell that holds ','",
        "list.csv, row 7: start '1,234' is ambiguous; write 1.234 or 1234",
        "list.csv, row 8: end 'inf' is not a time; write seconds, such as 1.5",
        "list.csv, row 8: d/a.wav: the segment cannot start at -1 s",
        "list.csv, row 9: scheme://host.invalid/a.wav: is a URL; download it first",
    ]


def test_missing_files_can_be_left_for_later(folder):
    [clip] = read(folder, "path\ngone.wav\n", allow_missing=True)
    assert (clip.path, clip.origin) == (f"{folder}/gone.wav", f"{folder}/list.csv, row 2")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("list.csv", "", "lists no clips"),
        ("list.csv", "path,speaker\n", "lists no clips"),
        ("list.csv", "d/a.wav,ana\n", "has no header with a `path` column"),
        ("list.csv", "path,speaker,Speaker\nd/a.wav,a,b\n", "has two `speaker` columns"),
        ("list.csv", "path,start_ms\nd/a.wav,500\n", "give `start` in seconds"),
        ("list.csv", 'path,speaker\nd/a.wav,"ana\nd/a.wav,ben\n', "row 2: look for a stray quote"),
        ("list.csv", 'path,speaker\nd/a.wav,"ana\nd/a.wav,ben"\n', "look for a stray quote"),
        ("list.csv", 'path,text\nd/a.wav,"up\nd/a.wav,down"\n', "look for a stray quote"),
        ("list.csv", "path,speaker\nd/a.wav,José\n".encode("cp1252"), "save it as UTF-8"),
        ("list.csv", "path\nd/a.wav\n".encode("utf-16-le"), "save it as UTF-8"),
        ("list.xlsx", b"PK", "save the sheet as 'CSV UTF-8'"),
        ("list.jsonl", '{"path": "d/a.wav"}\n{"path": ', "row 2: is not valid JSON"),
        ("list.jsonl", '{"speaker": "ana"}', "row 1: has no `path`"),
        ("list.jsonl", '{"path": "d/a.wav", "speaker": ["a"]}', "speaker must be text"),
        # Deep enough that every supported Python gives up on it.
        ("list.jsonl", "[" * 1_000_000, "expected an object"),
        ("list.jsonl.gz", b"plain", "not a gzipped file"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals(folder, name, content, message):
    [problem] = problems(folder, content, name)
    assert problem.startswith(name)
    assert message in problem


def test_the_row_limit_is_checked_before_any_row(folder, monkeypatch):
    monkeypatch.setattr(listing, "MAX_MANIFEST_ROWS", 10)
    assert len(read(folder, "path\n" + "d/a.wav\n" * 10)) == 10
    assert problems(folder, "path\n" + "gone.wav\n" * 11) == [
        "list.csv: has more than the limit of 10 rows; split it"
    ]


def test_the_size_limit_counts_what_a_gzip_expands_to(folder, monkeypatch):
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 10_000)
    [problem] = problems(folder, gzip.compress(b" " * 100_000), "list.jsonl.gz")
    assert "is larger than the limit" in problem


def test_a_row_costs_well_under_a_kilobyte(folder):
    rows = "path,speaker,start,end\n" + "".join(f"d/a.wav,s,{i},{i + 1}\n" for i in range(10_000))
    tracemalloc.start()
    try:
        clips = read(folder, rows)
        assert tracemalloc.get_traced_memory()[1] < 700 * len(clips)
    finally:
        tracemalloc.stop()


names = st.text(
    st.characters(exclude_categories=["C", "Z"]) | st.sampled_from(" ,;\"'|"), max_size=9
)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    rows=st.lists(st.tuples(names, names, st.integers(0, 10**6)), min_size=1, max_size=5),
    order=st.permutations(range(4)),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_is_written_is_read_back(folder, rows, order, delimiter, quoting):
    table = [("d/a.wav", speaker, text, start / 100) for speaker, text, start in rows]
    with (folder / "list.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        for row in [("path", "speaker", "text", "start"), *table]:
            writer.writerow([row[column] for column in order])

    def label(text):
        return " ".join(unicodedata.normalize("NFC", text).split()) or None

    assert [(c.speaker, c.text, c.start) for c in read_clips(folder / "list.csv")] == [
        (label(speaker), label(text), start) for _, speaker, text, start in table
    ]


PIECES = ["path", "start", "channel", "d/a.wav", "id", "sources", "1", "1e999", "9" * 400, "null"]
PIECES += [*',;\t\n\r"{}[]:.~ ', "\\ud800", "\\u0000", '{"path":"', '"}', "path,start,end\n"]


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    content=st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.binary(max_size=30),
    name=st.sampled_from(["list.csv", "list.jsonl", "list.scp"]),
)
def test_any_text_gives_clips_or_named_problems(folder, content, name):
    try:
        clips = read(folder, content, name)
    except InputError as error:
        lines = error.problems
        assert all(line.startswith(str(folder / name)) and "\n" not in line for line in lines)
    else:
        assert len({clip.id for clip in clips}) == len(clips) > 0
        assert all(Path(clip.path).is_file() for clip in clips)
