"""`enrol`, `identify` and `verify`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option

import fewvox
from fewvox.core.text import UNKNOWN, printable
from fewvox.decisions.rates import IDENTIFY_FALSE_ALARMS, VERIFY_FALSE_ALARMS
from fewvox_cli import options
from fewvox_cli.context import Enrolling, Running
from fewvox_cli.printing import print_json, print_records, say, show

if TYPE_CHECKING:
    from fewvox.gallery.results import Identification, Turn, Verification

REJECTED = 1
EVIDENCE = "score", "threshold", "confidence"

GalleryPath = Annotated[Path, Argument(metavar="GALLERY", help="The gallery's file.")]
Text = Annotated[str | None, Option(help="The phrase that every clip says.")]
Learn = Annotated[bool, Option("--learn", help="Keep the clips that it is sure of as takes.")]


@options.with_groups
def enrol(
    gallery: GalleryPath,
    sources: options.Sources,
    speaker: Annotated[str | None, Option(help="Who speaks in every clip.")] = None,
    text: Text = None,
    recipe: Annotated[
        str | None,
        Option(
            help="For a new gallery. By default voice-neural, or phrase-neural if people repeat "
            "the same texts; voice and phrase download nothing."
        ),
    ] = None,
    background: options.BackgroundSource = None,
    settings: options.Settings = None,
    pattern: options.Pattern = None,
    channel: options.Channel = None,
    turns: Annotated[
        Path | None,
        Option(metavar="FILE.rttm", help="Enrol one voice of a recording that was diarized."),
    ] = None,
    label: Annotated[
        str | None, Option(help="Which voice of --turns, such as unknown-1; by default --speaker.")
    ] = None,
    *,
    run: Enrolling,
) -> None:
    """Create a gallery, or add speakers and takes to it."""
    with run.gallery(gallery) as opened:
        report = opened.enrol(
            sources,
            speaker=speaker,
            text=text,
            channel=channel,
            pattern=pattern,
            recipe=recipe,
            settings=settings,
            background=options.one_or_many(background),
            seed=run.seed,
            turns=turns,
            label=label,
        )
    rows = [
        (e.speaker, e.clips, e.added, f"{e.speech_seconds:.1f} s", e.advice or "enough")
        for e in report
    ]
    print_records(report, run.as_json, ["speaker", "clips", "added", "speech", "advice"], rows)
    if notes := [note for entry in report for note in entry.warnings]:
        say("\n".join(map(printable, notes)), "warning")
    if (ignored := sum(entry.ignored for entry in report)) and not run.quiet:
        say(f"ignored {ignored} of the takes, which the gallery already has")


@options.with_groups
def identify(
    gallery: GalleryPath,
    sources: options.Sources,
    top: Annotated[int, Option(min=1, metavar="N", help="How many candidates to list.")] = 3,
    closed_set: Annotated[
        bool, Option("--closed-set", help="Always name the best speaker.")
    ] = False,
    false_alarms: options.FalseAlarms = IDENTIFY_FALSE_ALARMS,
    timeline: Annotated[
        bool, Option("--timeline", help="Say who speaks when in a long recording.")
    ] = False,
    rttm: Annotated[bool, Option("--rttm", help="Print the timeline as RTTM.")] = False,
    learn: Learn = False,
    text: Text = None,
    pattern: options.Pattern = None,
    channel: options.Channel = None,
    *,
    run: Running,
) -> None:
    """Name each clip's speaker, or say unknown. A SRC of - reads standard input."""
    if rttm and run.as_json:
        raise BadParameter("choose one of --rttm and --json")
    if (timeline or rttm) and (text or learn):
        raise BadParameter(f"a timeline takes no {'--text' if text else '--learn'}")
    if timeline or rttm:
        with replace(run, quiet=True).gallery(gallery) as opened:
            clips = fewvox.read_clips(sources, channel=channel)
            timelines = opened.timelines(clips, closed_set=closed_set, false_alarms=false_alarms)
            if rttm:
                _print_rttm(clips, timelines)
            else:
                for clip, turns in zip(clips, timelines, strict=True):
                    _print_turns(clip, turns, run.as_json, titled=len(clips) > 1)
        return
    with run.gallery(gallery) as opened:
        answers = opened.identify(
            sources,
            text=text,
            channel=channel,
            pattern=pattern,
            top=top,
            closed_set=closed_set,
            false_alarms=false_alarms,
            learn=learn,
        )
    rows = [
        (
            answer.clip,
            "(error)" if answer.error else answer.speaker or UNKNOWN,
            *_evidence(answer),
            ", ".join(f"{each.speaker} {each.score:.2f}" for each in answer.candidates),
            _note(answer),
        )
        for answer in answers
    ]
    _print(answers, run.as_json, ["clip", "speaker", *EVIDENCE, "candidates", "note"], rows)


@options.with_groups
def verify(
    gallery: GalleryPath,
    speaker: Annotated[str, Argument(metavar="SPEAKER", help="Whom the clip claims to be.")],
    sources: options.Sources,
    false_alarms: options.FalseAlarms = VERIFY_FALSE_ALARMS,
    learn: Learn = False,
    text: Text = None,
    pattern: options.Pattern = None,
    channel: options.Channel = None,
    *,
    run: Running,
) -> None:
    """Accept or reject a claim. The exit status is 0 only if every clip is accepted."""
    with run.gallery(gallery) as opened:
        answers = opened.verify_each(
            speaker,
            sources,
            text=text,
            channel=channel,
            pattern=pattern,
            false_alarms=false_alarms,
            learn=learn,
        )
    rows = [
        (
            answer.clip,
            answer.speaker,
            "(error)" if answer.error else "accepted" if answer else "rejected",
            *_evidence(answer),
            _note(answer),
        )
        for answer in answers
    ]
    _print(answers, run.as_json, ["clip", "claim", "decision", *EVIDENCE, "note"], rows)
    if not all(answers):
        raise Exit(REJECTED)


def _evidence(answer: "Identification | Verification") -> list[str]:
    values = (getattr(answer, name) for name in EVIDENCE)
    return ["" if value is None else f"{value:.2f}" for value in values]


def _note(answer: "Identification | Verification") -> str:
    return answer.reason or "learnt" * bool(answer.learnt)


def _print(
    answers: "Sequence[Identification | Verification]",
    as_json: bool,
    header: list[str],
    rows: Iterable[Sequence[str]],
) -> None:
    """Every answer, and then the errors of the clips that have none."""
    print_records(answers, as_json, header, rows)
    if problems := [answer.error for answer in answers if answer.error]:
        raise fewvox.InputError(*problems)


def _print_rttm(clips: "Sequence[fewvox.Clip]", timelines: "Iterable[Iterable[Turn]]") -> None:
    # Imported late, so that `--help` does not wait for NumPy.
    from fewvox.diarization.rttm import file_ids, rttm_line

    for clip, file_id, turns in zip(clips, file_ids(clips), timelines, strict=True):
        for turn in turns:
            show(rttm_line(file_id, clip.channel, turn.start, turn.end, turn.label))


def _print_turns(clip: "fewvox.Clip", turns: "Iterable[Turn]", as_json: bool, titled: bool) -> None:
    """Each turn as soon as it is known."""
    if not as_json:
        title = f"{printable(clip.id)}\n" if titled else ""
        show(f"{title}{'start':>9} {'end':>9} {'score':>7}  speaker")
    for turn in turns:
        if as_json:
            print_json({"clip": clip.id, **turn.to_json()})
        else:
            name = printable(turn.label)
            show(f"{turn.start:9.2f} {turn.end:9.2f} {turn.score:7.2f}  {name}")
