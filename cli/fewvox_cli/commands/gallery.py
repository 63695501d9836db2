"""`gallery list`, `takes`, `rename`, `remove`, `check` and `refit`."""

from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

import fewvox
from fewvox.core.text import printable
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS
from fewvox_cli import options
from fewvox_cli.commands.recognition import GalleryPath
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
def takes(
    gallery: GalleryPath,
    speaker: Annotated[str | None, Argument(metavar="[SPEAKER]", help="By default all.")] = None,
    *,
    run: Running,
) -> None:
    """List the takes, each with its id, and whether it was enrolled or learnt."""
    found = fewvox.Gallery(gallery).takes(speaker)
    rows = [
        (t.speaker, t.id, f"{t.seconds:.1f} s", "learnt" if t.learnt else "enrolled", t.text or "")
        for t in found
    ]
    print_records(found, run.as_json, ["speaker", "id", "length", "origin", "text"], rows)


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
    speakers: Annotated[
        list[str] | None, Argument(metavar="SPEAKER...", help="Whom to erase.")
    ] = None,
    take: Annotated[str | None, Option(metavar="ID", help="Erase only this take.")] = None,
    learnt: Annotated[
        bool, Option("--learnt", help="Erase only the learnt takes; with no SPEAKER, everyone's.")
    ] = False,
    *,
    run: Running,
) -> None:
    """Erase speakers, or some of their takes, from the file: names, audio and voices."""
    if not speakers and not learnt:
        raise BadParameter("name a SPEAKER to erase")
    names = speakers or []
    with run.gallery(gallery) as opened:
        before = len(opened.takes())
        opened.remove(*names, take=take, learnt=learnt)
        count = before - len(opened.takes())
    if take is None and not learnt:
        run.done({"removed": names}, f"erased {', '.join(names)}")
    else:
        run.done({"removed_takes": count}, f"erased {count} of the takes")


@app.command()
@options.with_groups
def check(
    gallery: GalleryPath,
    false_alarms: options.FalseAlarms = IDENTIFY_FALSE_ALARMS,
    *,
    run: Running,
) -> None:
    """Estimate the errors here and in another room, and list who is easily confused."""
    with run.gallery(gallery) as opened:
        found = opened.check(false_alarms=false_alarms)
    if run.as_json:
        print_json(found.to_json())
        return
    tested = f"{found.speakers_tested} of {found.speakers}"
    show(f"{printable(found.recipe)}: {found.tests} held-out clips, from {tested} speakers\n")
    rates = {
        "another room (simulated)": (found.error_rate, found.accepted_and_right),
        "the same room and day": (found.same_room_error_rate, found.same_room_accepted_and_right),
    }
    print_table(
        ["heard in", "closed-set error", "accepted and right"],
        [(place, *(_share(rate, found.tests) for rate in own)) for place, own in rates.items()],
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
        say("another day, mood or far microphone may do worse still")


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


def _share(rate: float | None, tests: int) -> str:
    """So few clips cannot show that an error never happens."""
    if rate is None:
        return "-"
    return f"{rate:.1%}" if 0 < rate < 1 else f"{'all' if rate else 'none'} of only {tests}"
