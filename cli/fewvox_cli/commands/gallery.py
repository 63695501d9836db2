"""`gallery list`, `rename`, `remove`, `check` and `refit`."""

from typing import Annotated

from typer import Argument, Option, Typer

import fewvox
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS
from fewvox_cli import options
from fewvox_cli.commands.recognition import FalseAlarms, GalleryPath
from fewvox_cli.context import Enrolling, Running
from fewvox_cli.printing import print_json, print_records, print_table, say, show

app = Typer(help="Look after a gallery.", no_args_is_help=True)


@app.command("list")
@options.with_groups
def list_speakers(gallery: GalleryPath, run: Running) -> None:
    """List the speakers, with their clips and seconds of speech."""
    speakers = fewvox.Gallery(gallery).speakers()
    rows = [(e.speaker, e.clips, f"{e.speech_seconds:.1f} s", ", ".join(e.texts)) for e in speakers]
    print_records(speakers, run.as_json, ["speaker", "clips", "speech", "texts"], rows)


@app.command()
@options.with_groups
def rename(
    gallery: GalleryPath,
    old: Annotated[str, Argument(metavar="OLD", help="The name now.")],
    new: Annotated[str, Argument(metavar="NEW", help="The name from now on.")],
    merge: Annotated[bool, Option("--merge", help="Join OLD's takes to an existing NEW.")] = False,
    *,
    run: Running,
) -> None:
    """Give a speaker another name."""
    with run.gallery(gallery) as opened:
        opened.rename(old, new, merge=merge)
    run.done({"renamed": old, "to": new}, f"renamed {old} to {new}")


@app.command()
@options.with_groups
def remove(
    gallery: GalleryPath,
    speakers: Annotated[list[str], Argument(metavar="SPEAKER...", help="Whom to erase.")],
    *,
    run: Running,
) -> None:
    """Erase speakers from the file: their names, audio and voices."""
    with run.gallery(gallery) as opened:
        opened.remove(*speakers)
    run.done({"removed": speakers}, f"erased {', '.join(speakers)}")


@app.command()
@options.with_groups
def check(
    gallery: GalleryPath,
    false_alarms: FalseAlarms = IDENTIFY_FALSE_ALARMS,
    *,
    run: Running,
) -> None:
    """Estimate the error from held-out enrolment speech, and list who is easily confused."""
    with run.gallery(gallery) as opened:
        found = opened.check(false_alarms=false_alarms)
    if run.as_json:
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
    if not run.quiet:
        say("held-out clips share the enrolment's day and microphone; others may do worse")


@app.command()
@options.with_groups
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
    *,
    run: Enrolling,
) -> None:
    """Enrol everyone again from the stored audio, with another recipe, background or settings."""
    with run.gallery(gallery) as opened:
        source = options.one_or_many(background)
        opened.refit(
            recipe or named,
            settings=settings,
            background=source,
            seed=run.seed,
            pattern=pattern,
            drop_background=drop_background,
        )
        name = opened.recipe.name
    run.done({"recipe": name}, f"refitted {gallery} with {name}")
