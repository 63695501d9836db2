"""Adds the banks that are made up, or made from other banks: `synthesise.py BANKS`."""

import sys
from itertools import chain
from pathlib import Path

import numpy as np
from banks import load_speech, save_sounds, save_speech
from noises import sound
from voices import babbles, chants, drawls, voice

SPEAKERS = range(1000, 1500)
SOUNDS = 2500


def main(banks: Path) -> None:
    save_speech(banks, "synthetic-voices", chain.from_iterable(map(voice, SPEAKERS)))
    save_sounds(banks, "synthetic-sounds", map(sound, range(SOUNDS)))
    save_sounds(banks, "babble", babbles(load_speech(banks, "read")[0], np.random.default_rng(0)))
    speech = load_speech(banks, "common-voice")
    save_speech(banks, "drawled", drawls(*speech, np.random.default_rng(0)))
    drawled, rng = load_speech(banks, "drawled"), np.random.default_rng(1)
    save_speech(banks, "chanted", chain(chants(*speech, rng), chants(*drawled, rng)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
