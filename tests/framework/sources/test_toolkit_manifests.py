"""The manifests of NeMo, SpeechBrain, WeSpeaker and Common Voice."""

import csv
import json
from pathlib import Path

import pytest

from fewvox.sources import read_clips


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def seen(source, *fields, **options):
    return [tuple(getattr(c, field) for field in fields) for c in read_clips(source, **options)]


def test_nemo_labels_and_placeholders(make):
    rows = [
        {"offset": 1, "duration": 2.5, "label": "id01", "text": "up"},
        {"offset": 0, "duration": None, "label": "infer", "text": "-", "rttm_filepath": None},
        {"offset": 2, "duration": 0, "label": "UNK"},
        {"duration": 3.2, "label": 7},
        {"label": ["speech", "music"]},
    ]
    make("a.wav", ("m.json", lines(*({"audio_filepath": "a.wav", **row} for row in rows))))
    assert seen("m.json", "speaker", "text", "start", "end") == [
        ("id01", "up", 1, 3.5),
        (None, None, 0, None),
        (None, None, 2, None),
        ("7", None, 0, None),
        (None, None, 0, None),
    ]


def test_a_label_yields_to_a_speaker_column_and_to_a_pattern(make):
    make("ana_1.wav", ("both.csv", "label,path,speaker,text\nup,ana_1.wav,infer,-\nup,ana_1.wav,,"))
    assert seen("both.csv", "speaker", "text") == [("infer", "-"), (None, None)]
    make(("one.csv", "path,label\nana_1.wav,ben"))
    assert seen("one.csv", "speaker") == [("ben",)]
    assert seen("one.csv", "speaker", pattern="{speaker}_{n}") == [("ana",)]
    assert seen("one.csv", "speaker", pattern="{text}_{n}") == [("ben",)]


@pytest.mark.parametrize("indent", [None, 2])
def test_speechbrain_json(make, record, indent):
    record("d/a.wav", 8000, 4)
    entries = {
        "whole": {"wav": "{data_root}/a.wav", "length": 4.0, "spk_id": "ana"},
        "cut": {"wav": {"file": "a.wav", "start": 80, "stop": 240}, "spk_id": "ben"},
        "rest": {"wav": {"files": ["a.wav"], "start": 8000, "stop": 8000}},
        "flat": {"wav": "a.wav", "start": 4000, "stop": 12000, "duration": 1.0},
    }
    make(("d/m.json", "# training set\n" + json.dumps(entries, indent=indent)))
    assert seen("d/m.json", "id", "path", "speaker", "start", "end") == [
        ("whole", "d/a.wav", "ana", 0, None),
        ("cut", "d/a.wav", "ben", 0.01, 0.03),
        ("rest", "d/a.wav", None, 1, None),
        ("flat", "d/a.wav", None, 0.5, 1.5),
    ]


def test_speechbrain_problems_name_the_id(make, problems_of):
    entries = {"u1": {"wav": "{data_root}/a.wav"}, "u2": {"wav": {"files": ["a.wav", "b.wav"]}}}
    make(("m.json", json.dumps(entries)))
    assert problems_of("m.json", allow_missing=True) == [
        "m.json, id 'u1': {data_root}/a.wav: no such file; work in the folder that {data_root} "
        "stands for, or write that folder's path in its place",
        "m.json, id 'u2': `wav` has 2 files; choose one microphone's, as `file`",
    ]


def test_a_placeholder_is_the_working_folder_unless_a_folder_has_its_name(make):
    make("a.wav", "b.wav", "$root/b.wav", ("save/m.csv", "wav\n$root/a.wav\n$root/b.wav"))
    assert seen("save/m.csv", "path") == [("a.wav",), ("$root/b.wav",)]


def test_broken_json_is_reported_at_its_row(make, problems_of):
    make("a.wav", ("m.json", '{\n  # one\n  "u": {"wav": "a.wav"}\n  "v": {}\n}\n'))
    assert problems_of("m.json") == ["m.json, row 4: is not valid JSON: expecting ',' delimiter"]
    make(("m.jsonl", '{"path": "a.wav"\n{"path": "a.wav"}\n{"path": \n'))
    assert [problem[:14] for problem in problems_of("m.jsonl")] == [
        "m.jsonl, row 1",
        "m.jsonl, row 3",
    ]


HEADER = "ID,duration,wav,start,stop,spk_id\n"


@pytest.mark.parametrize(
    ("duration", "start", "stop", "span"),
    [
        (3.0, 48000, 96000, (3, 6)),
        # The whole file's duration, which would suggest a rate of 8 kHz.
        (6.0, 48000, 96000, (3, 6)),
        ("", 0, 8000, (0, 0.5)),
        (6.0, 16000, "", (1, None)),
        (0.05, 16000, 16800, (1, 1.05)),
        # Seconds, as some recipes and many people write them.
        (1.5, 0.5, 2, (0.5, 2)),
        (6.0, 1, 4, (1, 4)),
    ],
)
def test_speechbrain_csv(make, record, duration, start, stop, span):
    record("a.wav", 16000, 6)
    make(("m.csv", f"{HEADER}u,{duration},a.wav,{start},{stop},ana\n"))
    assert seen("m.csv", "speaker", "start", "end") == [("ana", *span)]


def test_samples_or_seconds_are_never_guessed(make, record, problems_of):
    record("long.wav", 4000, 600)
    make(("m.csv", f"{HEADER}u,500,long.wav,0,500,a\nv,0.125,long.wav,0,500,a\n"))
    assert seen("m.csv", "end") == [(500,), (0.125,)]
    # The first fits both ways, and the second is in milliseconds.
    make(("m.csv", f"{HEADER}u,600,long.wav,0,500,a\nv,5,long.wav,1000,6000,a\n"))
    assert ["samples or seconds" in problem for problem in problems_of("m.csv")] == [True, True]


def test_samples_need_a_file_with_a_rate(make, problems_of):
    make("a.wav", ("m.csv", f"{HEADER}u,1,a.wav,0,8000,a\nv,1,gone.wav,0,8000,a\n"))
    not_audio, missing = problems_of("m.csv")
    assert not_audio.startswith("m.csv, row 2: a.wav: is not audio")
    assert missing == "m.csv, row 3: gone.wav: no such file"


def test_wespeaker_raw_list(make, problems_of):
    rows = [
        {"key": "id1/a.wav", "spk": "id1", "wav": "a.wav"},
        {"key": "u2", "spk": "id2", "wav": "a.wav", "vad": [["2.5", "9.0"], ["10.0", "12.5"]]},
        {"key": "u3", "spk": "id3", "wav": "sph2pipe -f wav -p -c 2 a.wav |"},
    ]
    make("a.wav", ("data/raw.list", "\n# dev\n" + lines(*rows)))
    assert seen("data/raw.list", "id", "path", "speaker", "start", "end", "channel") == [
        ("id1/a.wav", "a.wav", "id1", 0, None, None),
        ("u2", "a.wav", "id2", 2.5, 12.5, None),
        ("u3", "a.wav", "id3", 0, None, 1),
    ]
    make(("raw.list", lines(*({**rows[0], "vad": vad} for vad in ([], [1, 2], [[1, "x"]])))))
    assert ["`vad` must be pairs" in problem for problem in problems_of("raw.list")] == [True] * 3


@pytest.mark.parametrize("last_columns", ["", "\t2\t"])
def test_common_voice(make, last_columns):
    sentences = {
        '"Wait, she said.': '"Wait, she said.',
        "Plain.": "Plain.",
        'It ends."': 'It ends."',
        '"Stop" is a word.': '"Stop" is a word.',
        '"He said ""no""."': 'He said "no".',
        '"Open to the last': '"Open to the last',
    }
    header = "client_id\tpath\tsentence" + ("\tup_votes\tsegment" if last_columns else "")
    rows = [f"c{n}\t{n}.mp3\t{written}{last_columns}" for n, written in enumerate(sentences)]
    make(*(f"en/clips/{n}.mp3" for n in range(6)), ("en/dev.tsv", "\n".join([header, *rows])))
    assert seen("en/dev.tsv", "speaker", "path", "text") == [
        (f"c{n}", f"en/clips/{n}.mp3", text) for n, text in enumerate(sentences.values())
    ]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("headings", ["path speaker text", "text path speaker"])
def test_a_spreadsheets_tsv_keeps_its_quoted_cells(make, quoting, headings):
    make("a.wav")
    with Path("m.tsv").open("w", newline="") as file:
        writer = csv.DictWriter(file, headings.split(), delimiter="\t", quoting=quoting)
        writer.writeheader()
        for text in ('"Up"\n\nand down', "a\ttab", "plain"):
            writer.writerow({"path": "a.wav", "speaker": '"Al" Li', "text": text})
    texts = ['"Up" and down', "a tab", "plain"]
    assert seen("m.tsv", "speaker", "text") == [('"Al" Li', text) for text in texts]


def test_a_stray_quote_never_becomes_part_of_a_name(make, problems_of):
    make("a.wav", ("m.tsv", 'path\tspeaker\na.wav\t"ana\na.wav\tana\n'))
    assert "row 2: look for a stray quote" in problems_of("m.tsv")[0]


def test_comments_in_json_lines_and_bare_lists(make):
    source = {"type": "file", "channels": [0], "source": "a.wav"}
    lists = {
        "m.jsonl": lines({"path": "a.wav"}),
        "m.json": '[\n# {"path": "b.wav"},\n{"path": "a.wav"}]\n',
        "recordings.jsonl": lines({"id": "r", "sources": [source]}),
        "m.txt": "a.wav\n",
        "m.list": '// by hand\n[{"path": "a.wav"}]\n',
    }
    make("a.wav", *((name, f"# one, two\n{text}# done\n") for name, text in lists.items()))
    assert seen(list(lists), "path") == [("a.wav",)] * 5
