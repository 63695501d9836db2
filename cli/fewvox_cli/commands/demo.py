"""`demo`: the whole job on synthetic voices, with no files and no network."""

from functools import partial

import fewvox
from fewvox_cli import options
from fewvox_cli.commands.experiments import print_results
from fewvox_cli.context import working
from fewvox_cli.printing import print_json, say, show

RECIPES = ["phrase", "vq"]
WORDS = ("ira", "sol")
"""Short enough that every clip and voice is padded to one length, and compiles once."""
VARIATION = 0.4
SPEAKERS, STRANGERS = 16, 8
ENROLMENT_TAKES, TEST_TAKES = 2, 4


def demo(
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Enrol and test synthetic voices, offline, to see that everything works."""
    spoken = partial(fewvox.synthetic.word_clips, words=WORDS, variation=VARIATION, seed=seed)
    later_takes = range(ENROLMENT_TAKES, ENROLMENT_TAKES + TEST_TAKES)
    if not quiet:
        say(
            f"Enrolling {SPEAKERS} synthetic voices on {ENROLMENT_TAKES} takes of each word, "
            f"then testing them and {STRANGERS} strangers. A first run also compiles."
        )
    with working(device=device, quiet=quiet) as registry:
        results = fewvox.compare(
            fewvox.load_recipes(RECIPES, registry=registry),
            spoken(SPEAKERS, ENROLMENT_TAKES),
            spoken(SPEAKERS, later_takes),
            strangers=spoken(range(SPEAKERS, SPEAKERS + STRANGERS), TEST_TAKES),
            seed=seed,
        )
    if as_json:
        print_json({"synthetic": True, **results.to_dict()})
        return
    show("These voices are synthetic, so the figures say nothing about real speech.\n")
    print_results(results, as_json=False)
    if not quiet:
        say(
            "\nNext, with a folder of recordings for each speaker:\n"
            "  fewvox evaluate voice --enrol enrol/ --test test/"
        )
