"""`demo`: a gallery of synthetic voices, with no files and no network."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import fewvox
from fewvox_cli import options
from fewvox_cli.commands.recognition import UNKNOWN
from fewvox_cli.context import working
from fewvox_cli.printing import print_json, print_table, say, show

STRANGER = "a stranger"
VOICES = {"ana": 0, "ben": 2, "chi": 3, STRANGER: 22}
"""The numbers of synthetic voices that are well apart. The seed picks their takes."""
PHRASE, VARIATION = "open sesame", 0.25
TAKES, TESTS = 3, 2


def demo(
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Enrol a few synthetic voices, name their clips and refuse a stranger, offline."""
    names, first = [name for name in VOICES if name != STRANGER], seed % 2**16 * (TAKES + TESTS)
    takes = _spoken(names, range(first, first + TAKES))
    tests = _spoken(VOICES, range(first + TAKES, first + TAKES + TESTS))
    if not quiet:
        say(
            f"Enrolling {', '.join(names)} on {TAKES} takes of a phrase. A first run also compiles."
        )
    with working(device=device, quiet=quiet) as registry, TemporaryDirectory() as folder:
        gallery = fewvox.Gallery(Path(folder, "demo.fewvox"), registry)
        recipe = registry.get("default", "offline_phrase_recipe")
        gallery.enrol(takes, recipe=recipe)
        answers = list(zip(tests, gallery.identify(tests), strict=True))
    if as_json:
        records = [{"said_by": clip.speaker, **answer.to_json()} for clip, answer in answers]
        print_json({"synthetic": True, "recipe": recipe, "answers": records})
        return
    show("These synthetic voices were picked to differ, so this says nothing about accuracy.\n")
    print_table(
        ["a new clip of", "named", "confidence"],
        [(c.speaker, a.speaker or UNKNOWN, f"{a.confidence or 0:.2f}") for c, a in answers],
    )
    if not quiet:
        say(
            "\nNext, with a folder of recordings for each person:\n"
            "  fewvox enrol team.fewvox people/\n"
            "  fewvox identify team.fewvox clip.wav"
        )


def _spoken(names: Iterable[str], takes: range) -> "list[fewvox.Clip]":
    say_phrase = partial(fewvox.synthetic.word_clips, words=[PHRASE], variation=VARIATION)
    return [
        replace(clip, id=f"{name} {number}", speaker=name)
        for name in names
        for number, clip in enumerate(say_phrase([VOICES[name]], takes), 1)
    ]
