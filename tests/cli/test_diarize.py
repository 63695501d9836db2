"""Diarization of real speech, from a recording to names and back into the gallery."""

import json

import numpy as np
import pytest
import soundfile
import soxr

import fewvox
from fewvox.measures import diarization_errors
from fewvox_cli.main import main

RATE = 16_000
ANA, BEN, CAI, DEV = "1284", "1089", "1995", "260"


@pytest.fixture(autouse=True)
def network(shared, monkeypatch, tmp_path):
    monkeypatch.setenv("FEWVOX_NETWORK", str(shared / "models/campplus.onnx"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def talk(shared):
    def talk(name, speakers, start=0):
        """Turns of 1 to 4 s, with the reference beside them."""
        rng, parts, turns = np.random.default_rng(0), [], []
        for place, speaker in enumerate(speakers):
            first, length = (start + 2 * place) * RATE, round(rng.uniform(1, 4) * RATE)
            path = shared / f"speech/read/test/{speaker}.flac"
            parts.append(soundfile.read(path, length, first)[0])
            now = turns[-1][1] if turns else 0
            turns.append((now, now + length / RATE, speaker))
        soundfile.write(f"{name}.flac", np.concatenate(parts), RATE)
        with open(f"{name}.rttm", "w") as file:  # noqa: PTH123
            file.writelines(f"SPEAKER {name} 1 {a} {b - a} - - {s} - -\n" for a, b, s in turns)
        return turns

    return talk


@pytest.fixture
def cli(capsys):
    def cli(command, status=0):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return out if not status else out + err

    return cli


def labels_of(truth, turns):
    """The label that each true speaker gets for longest."""
    shared = {}
    for a, b, speaker in truth:
        for start, end, label in turns:
            own = shared.setdefault(speaker, {})
            own[label] = own.get(label, 0) + max(min(b, end) - max(a, start), 0)
    return {speaker: max(own, key=own.get) for speaker, own in shared.items()}


def test_voices_are_counted_named_and_then_enrolled_from_their_turns(talk, cli, shared, tmp_path):
    monday, friday = talk("monday", [ANA, BEN, CAI] * 3), talk("friday", [DEV, CAI, ANA] * 3, 25)
    gallery = fewvox.Gallery("team")
    gallery.enrol({"<b>=Ana": f"{shared}/speech/read/enrol/{ANA}.flac@0-10"}, recipe="campplus")
    reports = " ".join(f"--report r.{suffix}" for suffix in ("html", "png", "csv"))
    command = f"diarize monday.flac no.flac friday.flac --gallery team --json {reports}"
    first, missing, second = map(json.loads, cli(command, 2).splitlines()[:3])
    assert missing == {"clip": "no.flac", "error": "no.flac: no such file"}
    for truth, found, expected in [
        (monday, first, {ANA: "<b>=Ana", BEN: "unknown-1", CAI: "unknown-2"}),
        (friday, second, {DEV: "unknown-3", CAI: "unknown-2", ANA: "<b>=Ana"}),
    ]:
        turns = [(turn["start"], turn["end"], turn["speaker"]) for turn in found["turns"]]
        assert labels_of(truth, turns) == expected
        assert [each["speaker"] for each in found["speakers"]] == list(expected.values())
        assert diarization_errors(truth, turns).rate < 0.06
    page = (tmp_path / "r.html").read_text()
    assert "&lt;b&gt;=Ana" in page
    assert "<b>" not in page
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")

    (tmp_path / "ours.rttm").write_text(cli("diarize monday.flac --gallery team --rttm"))
    cli("enrol team monday.flac --turns ours.rttm --speaker Cai --label unknown-2")
    clips = [f"{shared}/speech/read/enrol/{each}.flac@0-4" for each in (CAI, BEN)]
    assert [answer.speaker for answer in gallery.identify(clips)] == ["Cai", None]

    cli("diarize friday.flac --gallery team --transcript friday.rttm --output named.rttm")
    named = (tmp_path / "friday.rttm").read_text()
    for label, name in {DEV: "unknown-1", CAI: "Cai", ANA: "<b>=Ana"}.items():
        named = named.replace(f" {label} ", f" {name} ")
    assert (tmp_path / "named.rttm").read_text() == named

    live = [list(turns) for turns in gallery.timelines(["monday.flac", "friday.flac"])]
    assert all((turn.speaker is None) == turn.label.startswith("unknown-") for turn in live[0])
    ben, dev = (
        labels_of(truth, [(turn.start, turn.end, turn.label) for turn in turns])[stranger]
        for truth, turns, stranger in [(monday, live[0], BEN), (friday, live[1], DEV)]
    )
    assert ben.startswith("unknown-")
    assert dev.startswith("unknown-")
    assert ben != dev


def test_a_transcript_is_named_and_the_error_is_measured(talk, cli, tmp_path):
    truth = talk("call", [ANA, BEN] * 3)
    segments = [{"start": start, "end": end, "text": "…"} for start, end, _ in truth]
    (tmp_path / "call.json").write_text(json.dumps({"segments": segments}))
    shown = cli("diarize call.flac --transcript call.json -o named.json --reference call.rttm")
    named = json.loads((tmp_path / "named.json").read_text())["segments"]
    assert [each["speaker"] for each in named] == ["unknown-1", "unknown-2"] * 3
    [result] = fewvox.diarize("call.flac")
    rate = f"{100 * diarization_errors(truth, result.turns).rate:.1f}"
    assert [line.split()[1] for line in shown.splitlines() if line.startswith("call")] == [rate]
    assert shown.startswith("Speaker    Talking time")
    for count in (1, 3):
        assert len(fewvox.diarize("call.flac", speakers=count)[0].speakers) == count


def test_a_segment_is_timed_from_its_recording_and_level_and_rate_make_no_difference(talk):
    truth = talk("call", [ANA, BEN] * 4)
    [part] = fewvox.diarize(f"call.flac@{truth[2][0]}-{truth[-1][1]}", reference="call.rttm")
    assert part.turns[0].start >= truth[2][0] - 1e-3
    assert part.errors.rate < 0.06
    samples = soundfile.read("call.flac")[0]
    other = 1e-3 * soxr.resample(np.c_[samples, samples], RATE, 44_100) + 0.01, 44_100
    usual, changed = (fewvox.diarize(source)[0].turns for source in ("call.flac", other))
    assert diarization_errors(usual, changed).rate < 0.01


def test_one_speaker_is_one_and_other_sounds_are_nobody(shared):
    rng, time = np.random.default_rng(0), np.arange(8 * RATE) / RATE
    tune = np.sin(2 * np.pi * 220 * 2 ** (rng.integers(12, size=32).repeat(4000) / 12) * time)
    silent = [(each, RATE) for each in (0 * time, rng.normal(size=len(time)), tune, np.ones(3))]
    speech = [
        shared / f"speech/read/test/{ANA}.flac@0-25",
        shared / "speech/digits/test/theo/0-20.wav",
    ]
    results = fewvox.diarize([*silent, shared / "sounds/ambience/wind.flac", *map(str, speech)])
    assert [(len(each.speakers), each.error) for each in results] == [(0, None)] * 5 + [
        (1, None)
    ] * 2


def test_a_second_voice_is_marked_in_a_real_meeting(shared):
    folder = shared / "speech/meetings"
    [result] = fewvox.diarize(folder / "trn09.flac", reference=folder)
    assert sum(each.seconds for each in result.speakers) > 1.05 * result.end
    assert result.errors.rate < 0.28


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("diarize call.flac --rttm --json", "choose one"),
        ("diarize call.flac --output named.srt", "together"),
        ("diarize call.flac --clusterer vxb", "did you mean 'vbx'"),
        ("diarize call.flac --set clusterer.threshold=9", "clusterer.threshold cannot be 9"),
        ("diarize call.flac --recipe gmm-ubm", "has no embedding"),
        ("diarize call.flac --gallery nobody", "nobody"),
        ("diarize call.flac --report r.doc", "must end in one of"),
        ("enrol g call.flac --turns call.rttm", "needs --turns and --speaker"),
        ("enrol g call.flac --turns call.rttm --speaker A --label 128", "did you mean '1284'"),
        ("enrol g call.flac --turns call.rttm --speaker A --label (unknown)", "several people"),
        ("enrol g short.flac --turns call.rttm --speaker 1284", "'call', not 'short'"),
        ("diarize short.flac --transcript call.rttm -o g.rttm", "another recording's"),
    ],
)
def test_mistakes_are_named(talk, cli, options, message, tmp_path):
    talk("call", [ANA, BEN] * 3)
    talk("short", [ANA])
    assert message in cli(options, 2)
    assert not (tmp_path / "g").exists()
