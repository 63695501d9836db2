"""`gallery list`, `rename`, `remove`, `check` and `refit`."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

import fewvox
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS
from fewvox_cli import options
from fewvox_cli.commands.recognition import FalseAlarms, GalleryPath, GallerySeed
from fewvox_cli.context import working
from fewvox_cli.printing import print_json, print_table, say, show

app = Typer(help="Look after a gallery.", no_args_is_help=True)


@app.command("list")
def list_speakers(
    gallery: GalleryPath,
    plugins: options.Plugins = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """List the speakers, with their clips and seconds of speech."""
    speakers = fewvox.Gallery(gallery).speakers()
    if as_json:
        for entry in speakers:
            print_json(entry.to_json())
    else:
        print_table(
            ["speaker", "clips", "speech", "texts"],
            [
                (e.speaker, e.clips, f"{e.speech_seconds:.1f} s", ", ".join(e.texts))
                for e in speakers
            ],
        )


@app.command()
def rename(
    gallery: GalleryPath,
    old: Annotated[str, Argument(metavar="OLD", help="The name now.")],
    new: Annotated[str, Argument(metavar="NEW", help="The name from now on.")],
    merge: Annotated[bool, Option("--merge", help="Join OLD's takes to an existing NEW.")] = False,
    plugins: options.Plugins = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Give a speaker another name."""
    with working(plugins, device, quiet=quiet) as registry:
        fewvox.Gallery(gallery, registry).rename(old, new, merge=merge)
    _done({"renamed": old, "to": new}, f"renamed {old} to {new}", as_json, quiet)


@app.command()
def remove(
    gallery: GalleryPath,
    speakers: Annotated[list[str], Argument(metavar="SPEAKER...", help="Whom to erase.")],
    plugins: options.Plugins = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Erase speakers from the file: their names, audio and voices."""
    with working(plugins, device, quiet=quiet) as registry:
        fewvox.Gallery(gallery, registry).remove(*speakers)
    _done({"removed": speakers}, f"erased {', '.join(speakers)}", as_json, quiet)


@app.command()
def check(
    gallery: GalleryPath,
    false_alarms: FalseAlarms = IDENTIFY_FALSE_ALARMS,
    plugins: options.Plugins = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Estimate the error from held-out enrolment speech, and list who is easily confused."""
    with working(plugins, device, quiet=quiet) as registry:
        found = fewvox.Gallery(gallery, registry).check(false_alarms=false_alarms)
    if as_json:
        print_json(found.to_json())
        return
    tested = f"{found.speakers_tested} of {found.speakers}"
    rates = (found.error_rate, found.accepted_and_right)
    print_table(
        ["recipe", "speakers tested", "clips", "closed-set error", "accepted and right"],
        [(found.recipe, tested, found.tests, *("-" if r is None else f"{r:.1%}" for r in rates))],
    )
    if found.confusions:
        show()
        print_table(
            ["speaker", "closest rival", "mistaken", "margin"],
            [
                (pair.speaker, pair.rival, f"{pair.mistaken} of {pair.clips}", f"{pair.margin:.2f}")
                for pair in found.confusions
            ],
        )
    if not quiet:
        say("held-out clips share the enrolment's day and microphone; others may do worse")


@app.command()
def refit(
    gallery: GalleryPath,
    named: Annotated[
        str | None, Argument(metavar="[RECIPE]", help="By default the gallery's own.")
    ] = None,
    recipe: Annotated[str | None, Option(help="The same as RECIPE.")] = None,
    background: options.BackgroundSource = None,
    pattern: options.Pattern = None,
    drop_background: Annotated[
        bool, Option("--drop-background", help="Discard the background that the gallery was given.")
    ] = False,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
    seed: GallerySeed = None,
    device: options.Device = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Enrol everyone again from the stored audio, with another recipe, background or settings."""
    with working(plugins, device, quiet=quiet) as registry:
        opened = fewvox.Gallery(gallery, registry)
        source = options.one_or_many(background)
        opened.refit(
            recipe or named,
            settings=settings,
            background=source,
            seed=seed,
            pattern=pattern,
            drop_background=drop_background,
        )
        name = opened.recipe.name
    _done({"recipe": name}, f"refitted {gallery} with {name}", as_json, quiet)


def _done(result: dict[str, Any], message: str, as_json: bool, quiet: bool) -> None:
    if as_json:
        print_json(result)
    elif not quiet:
        say(message)
