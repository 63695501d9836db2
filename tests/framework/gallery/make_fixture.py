"""Writes format-N.fewvox from synthetic voices. Run it once for each new format, and keep the old
files as they are: every release must open them all."""

from pathlib import Path

from fewvox import Gallery
from fewvox.gallery.database import FORMAT_VERSION
from fewvox.synthetic import speech_clips

SETTINGS = {"model.mixtures": 16, "model.relevance": 4}

if __name__ == "__main__":
    path = Path(__file__).with_name(f"format-{FORMAT_VERSION}.fewvox")
    path.touch(exist_ok=False)
    Gallery(path).enrol(
        speech_clips(3, seconds=1.8),
        recipe="gmm-ubm",
        settings=SETTINGS,
        background=speech_clips(range(200, 220)),
    )
