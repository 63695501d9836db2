"""`diarize`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

import fewvox
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS
from fewvox_cli import options
from fewvox_cli.context import Running
from fewvox_cli.printing import format_table, print_json, say, show

if TYPE_CHECKING:
    from fewvox import Diarization


def _output(*names: str, metavar: str | None = "FILE", help: str) -> object:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=options.OUTPUTS)


@options.with_groups
def diarize(
    sources: options.Sources,
    gallery: Annotated[
        Path | None, Option("--gallery", metavar="GALLERY", help="Name the people whom it holds.")
    ] = None,
    speakers: Annotated[
        int | None, Option(min=1, metavar="N", help="How many speak in each recording, if known.")
    ] = None,
    false_alarms: options.FalseAlarms = IDENTIFY_FALSE_ALARMS,
    transcript: Annotated[
        Path | None,
        Option(metavar="FILE", help="SRT, VTT, Whisper's JSON or RTTM, to put the names on."),
    ] = None,
    reference: Annotated[
        list[Path] | None,
        Option(metavar="FILE.rttm", help="Measure the error rate against it, or a folder of them."),
    ] = None,
    channel: options.Channel = None,
    recipe: Annotated[
        str | None,
        Option(
            help="Whose network tells voices apart. By default the gallery's, or voice-neural's."
        ),
    ] = None,
    clusterer: Annotated[
        str | None, Option(metavar="NAME", help="By default vbx; or agglomerative or spectral.")
    ] = None,
    settings: options.Settings = None,
    output: Annotated[
        Path | None, _output("--output", "-o", help="Where to write the named transcript.")
    ] = None,
    rttm: Annotated[bool, _output("--rttm", metavar=None, help="Print only RTTM.")] = False,
    reports: Annotated[
        list[Path] | None,
        _output(
            "--report",
            help="Write a page with a timeline (.html), the timeline (.png, .svg, .pdf), "
            "or tables (.json, .csv, .md, .tex). May be repeated.",
        ),
    ] = None,
    *,
    run: Running,
) -> None:
    """Say who speaks when, and put the names on a transcript."""
    if rttm and run.as_json:
        raise BadParameter("choose one of --rttm and --json")
    for path in reports or ():
        from fewvox.report import check_report

        check_report(path, is_timeline=True)
        if path.resolve() in {each.resolve() for each in (transcript, output) if each}:
            raise fewvox.InputError(f"{path}: is a transcript; give the report another name")
    with run.working() as registry:
        results = fewvox.diarize(
            sources,
            gallery=gallery,
            speakers=speakers,
            false_alarms=false_alarms,
            transcript=transcript,
            output=output,
            reference=reference or None,
            channel=channel,
            recipe=recipe,
            clusterer=clusterer,
            settings=settings,
            registry=registry,
        )
    if heard := [result for result in results if not result.error]:
        for path in reports or ():
            fewvox.save_report(heard, path)
    if run.as_json:
        for result in results:
            print_json(result.to_json())
    elif heard:
        _print(heard, rttm, run.quiet)
    if (written := list(filter(None, [output, *(reports or ())]))) and heard and not run.quiet:
        say(f"wrote {', '.join(map(str, written))}")
    if problems := [result.error for result in results if result.error]:
        raise fewvox.InputError(*problems)


def _print(results: "list[Diarization]", rttm: bool, quiet: bool) -> None:
    from fewvox.report.meetings import meeting_tables

    talking, *errors = meeting_tables(results)
    if rttm:
        show("".join(result.to_rttm() for result in results), end="")
    else:
        show(format_table(talking.headings, talking.rows))
    if talking.note and not quiet:
        say(talking.note)
    for table in errors:
        text = f"{format_table(table.headings, table.rows)}\n{table.note}"
        say(text) if rttm else show(f"\n{text}")
