"""A pipe that only decodes gives its file and channel. Any other is refused, and none is run."""

from pathlib import Path

import pytest

from fewvox.sources import read_clips


@pytest.fixture(autouse=True)
def audio(record):
    record("wide.wav", 44100, 0.1, channels=2)
    record("call.wav", 8000, 0.1)
    record("a (1) | b.wav", 8000, 0.1)


@pytest.mark.parametrize(
    ("command", "path", "channel"),
    [
        ("flac -c -d -s wide.wav |", "wide.wav", None),
        ("flac --silent wide.wav -dc|", "wide.wav", None),
        ("flac --decode --stdout 'a (1) | b.wav' |", "a (1) | b.wav", None),
        (r"flac -cd a\ \(1\)\ \|\ b.wav |", "a (1) | b.wav", None),
        ("ffmpeg -v 8 -i wide.wav -f wav -acodec pcm_s16le -|", "wide.wav", None),
        ('ffmpeg -nostdin -i "wide.wav" -ac 1 -ar 16000 -f wav - |', "wide.wav", None),
        ("ffmpeg -threads 1 -i wide.wav -map_channel 0.0.1 -f wav pipe:1 |", "wide.wav", 1),
        ("/opt/sph2pipe_v2.5/sph2pipe -f wav -p -c 1 wide.wav |", "wide.wav", 0),
        ("sph2pipe wide.wav -f wav -c 2 -p |", "wide.wav", 1),
        ("sph2pipe -f wav call.wav |", "call.wav", None),
        ("sox wide.wav -t wav - remix 1 |", "wide.wav", 0),
        ("sox wide.wav -b 16 -c 1 -t wav - remix 2 rate 16k |", "wide.wav", 1),
        ("sox -t wav wide.wav -t wav -r 16k -b 16 - channels 1 |", "wide.wav", None),
        ("sox -c 1 -t wavpcm -e signed-integer call.wav -t wavpcm - |", "call.wav", None),
        ("sox -r 8k call.wav -r 8000 -t wav - |", "call.wav", None),
    ],
)
def test_plain_pipes(make, command, path, channel):
    make(("wav.scp", f"r {command}\n"))
    assert [(c.id, c.path, c.channel) for c in read_clips("wav.scp")] == [("r", path, channel)]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("sox wide.wav -t wav - speed 0.9", "has 'speed', which may alter the sound"),
        ("sox --vol 1.2 wide.wav -t wav -", "'--vol'"),
        ("sox wide.wav -t wav - remix 1 trim 0 1", "'trim'"),
        ("sox wide.wav -t wav - remix 0", "'remix 0'"),
        ("sox wide.wav -t wav - remix 1v0.5", "'remix 1v0.5'"),
        ("sox wide.wav -t wav - remix 1 2", "'2'"),
        ("sox wide.wav -t wav - channels 1 remix 1", "'channels 1 remix 1'"),
        ("sox wide.wav call.wav -t wav -", "'call.wav'"),
        ("sox wide.wav -b 8 -t wav -", "'-b 8'"),
        ("sox -t raw wide.wav -t wav -", "'-t raw'"),
        ("sox wide.wav -r 8k -t wav -", "narrows the band, from a rate of 44100 to 8000 Hz"),
        ("sox wide.wav -r 16k -t wav - rate 8000", "narrows the band"),
        ("sox -r 9000 call.wav -t wav -", "plays a file of 8000 Hz at 9000 Hz"),
        ("sox -c 1 wide.wav -t wav -", "takes the file's 2 channels as 1"),
        ("sox wide.wav out.wav", "does not decode to standard output"),
        ("sox -t wav - -t wav -", "names no file"),
        ("ffmpeg -i wide.wav -ar 8000 -f wav -", "narrows the band"),
        ("ffmpeg -ss 3 -i wide.wav -f wav -", "'-ss'"),
        ("ffmpeg -i wide.wav -af atempo=2 -f wav -", "'-af'"),
        ("ffmpeg -i wide.wav -acodec gsm -f wav -", "'-acodec gsm'"),
        ("ffmpeg -i wide.wav -map_channel 0.0.0 -map_channel 0.0.1 -", "'-map_channel 0.0.1'"),
        ("ffmpeg -i wide.wav -f mp3 -", "'-f mp3'"),
        ("sox wide.wav -t ogg -", "'-t ogg'"),
        ("flac -c -d --skip=100 wide.wav", "'--skip=100'"),
        ("flac -s wide.wav", "does not decode to standard output"),
        ("sph2pipe -f wav -t 0:1 call.wav", "'-t'"),
        ("sph2pipe -f wav -c 0 call.wav", "'-c 0'"),
        ("flac -cd wide.wav | sox -t wav - -t wav - speed 1.1", "has several stages"),
        ("wav-reverberate --shift-output=true wide.wav -", "calls 'wav-reverberate'"),
        ("flac -cd wide.wav; touch ran", "needs a shell for ';'"),
        ('flac -cd "$(touch ran)"', "needs a shell"),
        ("flac -cd *.wav", "needs a shell for '*'"),
        ("flac -cd 'wide.wav", "needs a shell"),
    ],
)
def test_other_pipes_are_refused(make, problems_of, command, cause):
    make(("wav.scp", f"r {command} |\n"))
    [problem] = problems_of("wav.scp")
    assert problem.startswith("wav.scp, row 1: the command ")
    assert cause in problem
    assert not Path("ran").exists()


def test_a_segments_channel_is_one_of_the_pipes(make, problems_of):
    pipes = "b sph2pipe -c 2 wide.wav |\nmix sox wide.wav -c 1 -t wav - |\nall flac -cd wide.wav |"
    make(("wav.scp", pipes), ("segments", "u1 b 0 1\nu2 b 0 1 0\nu3 mix 0 1 0\nu4 all 0 1 1"))
    assert [clip.channel for clip in read_clips("wav.scp")] == [1, 1, None, 1]
    make(("segments", "u1 b 0 1 1"))
    assert problems_of("wav.scp") == [
        "segments, row 1: has no channel 1: its command gives only one"
    ]


def test_a_pipes_missing_file_is_named(make, problems_of):
    make(("wav.scp", "r sox gone.wav -r 8k -t wav - |"))
    assert problems_of("wav.scp") == ["wav.scp, row 1: gone.wav: no such file"]
