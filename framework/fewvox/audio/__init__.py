"""Clips to audio: decoding, mixing, resampling, and the conditioning that every recipe shares."""

from fewvox.audio.conditioning import SPEECH_LEVEL, Audio, Facts, condition
from fewvox.audio.loading import NoSpeech, check_clips, decode_audio, load_audio, stream_audio

__all__ = [
    "SPEECH_LEVEL",
    "Audio",
    "Facts",
    "NoSpeech",
    "check_clips",
    "condition",
    "decode_audio",
    "load_audio",
    "stream_audio",
]
