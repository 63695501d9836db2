"""Clips to audio: decoding, mixing, resampling, and the conditioning that every recipe shares."""

from fewvox.audio.activity import NO_SPEECH
from fewvox.audio.conditioning import SPEECH_LEVEL, Audio, condition
from fewvox.audio.loading import check_clips, decode_audio, load_audio, stream_audio

__all__ = [
    "NO_SPEECH",
    "SPEECH_LEVEL",
    "Audio",
    "check_clips",
    "condition",
    "decode_audio",
    "load_audio",
    "stream_audio",
]
