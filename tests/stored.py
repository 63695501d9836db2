"""Small files of each kind that users hold, made from synthetic voices.

`python tests/stored.py tests/released/N` writes them, with the answers that they gave. Run it once
for each new format and keep the old folders as they are: every release must open them all.
"""

import json
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import fewvox
from fewvox.synthetic import WORDS, speech_clips, word_clips
from toy_network import save_toy

SMALL = {
    "detector": "energy",
    "augmentation.speeds": [0.9, 1.0, 1.1],
    "model.sounds": 1,
    "model.directions": 12,
    "model.cohort": 12,
}
COHORT = {"model.codewords": 8, "feature.hop_ms": 32, "cohort": 6, "scorers": ["s-norm"]}
CALIBRATED = {
    "model.mixtures": 8,
    "feature.hop_ms": 40,
    "augmentation.copies": 1,
    "cohort": 6,
    "scorers": ["s-norm", "calibration"],
}
FAULTS_OF_FORMAT_1 = "enrolled-cohort", "zt-norm", "spellings"
"""Only the first release could write these."""


def talk(speakers=4, takes=(0,)):
    return speech_clips(speakers, takes, seconds=1.2)


def words(speakers=4, takes=(0, 1)):
    return word_clips(speakers, takes, words=WORDS[:1])


def others():
    return talk(range(200, 212), (0, 1))


def respelt():
    """The second speaker was typed in two ways, and the first with a no-break space."""
    names = ["Ana\u00a0Lee"] * 2 + ["Ben  Ito", "Ben Ito"] + ["Cy"] * 2 + ["Di"] * 2
    return [replace(c, speaker=n, text="si  la") for c, n in zip(words(), names, strict=True)]


def galleries(folder):
    """By name: the takes, and the options of `enrol`."""

    def made(takes, recipe, settings, background):
        return takes, {"recipe": recipe, "settings": settings, "background": background}

    small = folder / "small.safetensors"
    return {
        "voice": made(talk(), "voice", SMALL, others()),
        "phrase": made(words(), "phrase", SMALL, small),
        "neural": made(talk(), "voice-neural", SMALL, small),
        "cohort": made(talk(), "gmm-ubm", CALIBRATED, folder / "calibrated.safetensors"),
        "enrolled-cohort": made(talk(4, (0, 1)), "vq", COHORT, talk(4, (0, 1))),
        "zt-norm": made(talk(), "vq", COHORT | {"scorers": ["z-norm", "t-norm"]}, others()),
        "spellings": made(respelt(), "multisection-vq", {}, None),
    }


def questions(name):
    """An enrolled take and a new one of each speaker, and two of a stranger."""
    if name == "spellings":
        return [replace(clip, text="si  la") for clip in words(5, [0, 2])]
    return words(5, [0, 2]) if name == "phrase" else talk(5, [0, 2])


def answers(gallery, name):
    return [[a.speaker, a.score, a.threshold] for a in gallery.identify(questions(name))]


def write(folder):
    small, calibrated = folder / "small.safetensors", folder / "calibrated.safetensors"
    fewvox.train_background("phrase", others(), settings=SMALL, output=small, half=True)
    fewvox.train_background("gmm-ubm", others(), settings=CALIBRATED, output=calibrated)
    found = {}
    for name, (takes, options) in galleries(folder).items():
        if name in FAULTS_OF_FORMAT_1:
            continue
        gallery = fewvox.Gallery(folder / f"{name}.fewvox")
        gallery.path.touch(exist_ok=False)
        gallery.enrol(takes, **options)
        found[name] = answers(gallery, name)
    (folder / "answers.json").write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FEWVOX_NETWORK"] = str(save_toy(Path(scratch, "toy.onnx")))
        write(Path(sys.argv[1]))
