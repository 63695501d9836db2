import json

import av
import pytest

from fewvox import Clip, FewvoxWarning, InputError
from fewvox.diarization.turns import SpeakerTurn
from fewvox.meetings.transcripts.files import Transcript

TURNS = [SpeakerTurn(0.5, 3, "Ana"), SpeakerTurn(3, 6, "Ben"), SpeakerTurn(6.5, 9, "Ana")]
CLIPS = [Clip("talk", "talk.wav")]
SRT = """1
00:00:00,600 --> 00:00:02,900
{0}Hello there,
<i>everyone</i>.

2
00:00:02,800 --> 00:00:06,000 X1:40 X2:600
{{\\an8}}{1}42

3
00:00:07,000 --> 00:00:08,000

4
00:00:09,400 --> 00:00:09,800
{0}Bye"""


@pytest.fixture
def name(tmp_path):
    def name(suffix, text, turns=TURNS, names=None):
        (tmp_path / f"in{suffix}").write_bytes(text.encode())
        transcript = Transcript(tmp_path / f"in{suffix}", tmp_path / f"out{suffix}", CLIPS)
        transcript.write(turns, names or {})
        return transcript.output.read_bytes().decode()

    return name


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_srt_gains_names_and_nothing_else(name, mark, newline):
    def saved(*names):
        return mark + SRT.format(*names).replace("\n", newline)

    assert name(".srt", saved("", "")) == saved("Ana: ", "Ben: ")


def test_a_cue_far_from_any_speech_gets_no_name(name):
    text = "1\n01:00:00,000 --> 01:00:02,000\n[Music]\n"
    for turns in (TURNS, []):
        with pytest.warns(FewvoxWarning, match="near 1 of its cues"):
            assert name(".srt", text, turns) == text


def test_vtt_gains_voices_and_is_split_at_its_word_times(name):
    head = "WEBVTT - a title\n\nSTYLE\n::cue { color: red }\n\nNOTE kept\nas it is\n\n"
    before = (
        "first\n00:00.600 --> 00:02.000\nHello &amp; welcome\n\n"
        "00:00:02.000 --> 00:00:05.000 align:start\n"
        "So<00:00:02.500><c> well?</c><00:00:03.000><c> Yes,</c><00:00:04.000><c> fine.</c>\n\n"
        "00:07.000 --> 00:08.000\n<v.loud Speaker 1>Good</v>\n"
    )
    after = (
        "first\n00:00.600 --> 00:02.000\n<v Ana>Hello &amp; welcome\n\n"
        "00:00:02.000 --> 00:00:03.000 align:start\n<v Ana>So<00:00:02.500><c> well?</c>\n\n"
        "00:00:03.000 --> 00:00:05.000 align:start\n"
        "<v Ben><c> Yes,</c><00:00:04.000><c> fine.</c>\n\n"
        "00:07.000 --> 00:08.000\n<v.loud Ana>Good</v>\n"
    )
    assert name(".vtt", head + before) == head + after
    assert name(".vtt", head + after) == head + after
    assert name(".vtt", "WEBVTT\n") == "WEBVTT\n"


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_a_name_is_no_markup_to_a_player(name, suffix, tmp_path):
    cue = {".srt": "1\n00:00:01,000 --> 00:00:02,000", ".vtt": "WEBVTT\n\n00:01.000 --> 00:02.000"}
    name(suffix, f"{cue[suffix]}\nHi\n", [SpeakerTurn(0, 3, "<b>A&B</b>{\\i1}\\N -->\n\n9")])
    with av.open(tmp_path / f"out{suffix}") as file:
        [[shown]] = filter(None, (packet.decode() for packet in file.demux()))
    text = shown.ass.decode().split(",", 8)[-1]
    assert text == "Hi" if suffix == ".vtt" else text.startswith("＜b＞A&B＜/b＞｛＼i1｝＼N --＞")


def words(*spoken):
    return [{"word": word, "start": start, "end": end} for word, start, end in spoken]


def test_whisper_is_split_between_words(name):
    first = words((" Is", 1, 2), (" it?", 2, 3.1), (" It", 3.1, 4), (" is.", 4, 5.5))
    second = words((" Oh,", 5.9, 6.1), (" good.", 6.5, 8))
    common = {"seek": 0, "avg_logprob": -0.25}
    segments = [
        {
            "id": 0,
            "start": 0.9,
            "end": 5.6,
            "text": " Is it? It is.",
            "tokens": [1, 2],
            "words": first,
        },
        {"id": 1, "start": 5.9, "end": 8, "text": " Oh, good.", "tokens": [3], "words": second},
        {"id": 2, "start": 8, "end": 9, "text": " Voilà"},
    ]
    whole = {"text": "…", "segments": [each | common for each in segments], "language": "en"}
    found = json.loads(name(".json", json.dumps(whole)))
    assert found | {"segments": None} == whole | {"segments": None}
    keys = "id", "start", "end", "text", "speaker", "tokens", "avg_logprob"
    assert [tuple(map(each.get, keys)) for each in found["segments"]] == [
        (0, 0.9, 3.1, " Is it?", "Ana", [1, 2], -0.25),
        (1, 3.1, 5.6, " It is.", "Ben", [], -0.25),
        (2, 5.9, 8, " Oh, good.", "Ana", [3], -0.25),
        (3, 8, 9, " Voilà", "Ana", None, -0.25),
    ]
    assert found["segments"][1]["words"] == [word | {"speaker": "Ben"} for word in first[2:]]


def test_whisperx_keeps_its_layout_and_its_words_without_times(name):
    spoken = [*words(("是", 1, 2)), {"word": "42"}, *words(("好", 4, 5))]
    whole = {"segments": [{"start": 1, "end": 5, "text": "是42好", "words": spoken}]}
    text = name(
        ".json", json.dumps(whole | {"word_segments": spoken}, ensure_ascii=False, indent=2)
    )
    found = json.loads(text)
    assert text == json.dumps(found, ensure_ascii=False, indent=2)
    assert [(s["text"], s["speaker"]) for s in found["segments"]] == [
        ("是42", "Ana"),
        ("好", "Ben"),
    ]
    assert [word["speaker"] for word in found["word_segments"]] == ["Ana", "Ana", "Ben"]


def test_a_word_in_overlap_stays_with_its_cue(name):
    spoken = words((" a", 0, 1), (" b", 1, 2), (" c", 2, 3), (" d", 3, 4))
    text = json.dumps([{"start": 0, "end": 4, "text": " a b c d", "words": spoken}])
    turns = [SpeakerTurn(0, 4, "Ana"), SpeakerTurn(0.9, 2.1, "Ben")]
    assert [each["speaker"] for each in json.loads(name(".json", text, turns))] == ["Ana"]


def test_rttm_changes_only_in_the_names_of_this_recording(name):
    text = (
        ";; ours\r\nSPEAKER talk 1  0.5 2.50 <NA> <NA> {}\t0.9 <NA>\r\nSPEAKER b 1 0 1 - - S0 - -"
    )
    names = {("talk", "S0"): "Ana Li"}
    assert name(".rttm", text.format("S0"), names=names) == text.format("Ana_Li")


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".txt", "Hello", "must end in one of .srt"),
        (".srt", "Hello", "has no cue"),
        (".srt", "1\n00:00:01,000 -> 00:00:02,000\nHi", "line 2: its times cannot be read"),
        (".srt", "1\0\n", "is not UTF-8"),
        (".json", "{", "is not JSON"),
        (".json", "[" * 10**6, "is not JSON"),
        (".json", '{"text": "Hi"}', "has no list of `segments`"),
        (".json", '{"segments": [{"start": null, "end": 1}]}', "segment 1 needs a `start`"),
    ],
    ids=range(8),
)
def test_a_bad_transcript_is_refused(name, suffix, text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        name(suffix, text)
    assert not (tmp_path / f"out{suffix}").exists()


def test_no_other_file_is_put_at_risk(tmp_path):
    (path := tmp_path / "talk.srt").write_text(SRT.format("", ""))
    for output, clips, message in [
        (path, CLIPS, "is the transcript itself"),
        (tmp_path / "talk.wav", CLIPS, "keeps its format"),
        (tmp_path / "named.srt", CLIPS * 2, "of one recording, not 2"),
    ]:
        with pytest.raises(InputError, match=message):
            Transcript(path, output, clips)
