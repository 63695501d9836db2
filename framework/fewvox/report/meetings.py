"""Diarized recordings as tables, and as a timeline."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from fewvox.core.sequences import indices_by, numbered
from fewvox.core.text import printable
from fewvox.measures.diarization import COLLAR_SECONDS, DiarizationErrors
from fewvox.meetings.results import Diarization
from fewvox.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fewvox.report.figures import Plot

MOST_ROWS, ROW_INCHES = 120, 0.28


def meeting_tables(results: Sequence[Diarization]) -> list[Table]:
    """Each person's talking time in all, and then the errors if there was a reference."""
    talkers = [talker for result in results for talker in result.speakers]
    total, rows = sum(talker.seconds for talker in talkers), []
    for name, places in indices_by(talker.speaker for talker in talkers).items():
        own = [talkers[place] for place in places]
        seconds, turns = sum(each.seconds for each in own), sum(each.turns for each in own)
        row = [printable(name), clock(seconds), f"{100 * seconds / (total or 1):.0f}", str(turns)]
        rows.append(row + [str(len(own))] * (len(results) > 1))
    headings = ["Speaker", "Talking time", "Share %", "Turns"] + ["Recordings"] * (len(results) > 1)
    silent = ", ".join(printable(result.clip) for result in results if not result.turns)
    found = [Table("Speakers", headings, rows, note=silent and f"No speech in {silent}.")]
    if scored := [(printable(each.recording), each.errors) for each in results if each.errors]:
        scored += [("all", DiarizationErrors.total(e for _, e in scored))] * (len(scored) > 1)
        headings = ["Recording", "DER %", "Missed %", "False alarm %", "Confusion %", "Scored s"]
        note = f"With a collar of {COLLAR_SECONDS:g} s on each side. Overlap is scored."
        found.append(Table("Errors", headings, [_error_row(*each) for each in scored], note=note))
    return found


def turn_records(results: Sequence[Diarization]) -> list[dict[str, Any]]:
    return [{"recording": r.recording} | turn._asdict() for r in results for turn in r.turns]


def timeline_plot(results: Sequence[Diarization]) -> "Plot":
    """A row for each speaker of each recording."""
    from fewvox.report.figures import Plot

    rows = [(result, talker.speaker) for result in results for talker in result.speakers]
    caption = "Who speaks when." + f" The first {MOST_ROWS} rows." * (len(rows) > MOST_ROWS)
    inches = 10, 0.9 + ROW_INCHES * min(max(len(rows), 1), MOST_ROWS)
    return Plot("timeline", caption, partial(_draw, results, rows[:MOST_ROWS]), inches)


def clock(seconds: float, decimals: int = 1) -> str:
    """As in `1:05.2` or `2:00:05.2`."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    lead = f"{hours}:{minutes:02}" if hours else minutes
    return f"{lead}:{rest:0{2 + decimals + bool(decimals)}.{decimals}f}"


def _error_row(name: str, errors: DiarizationErrors) -> list[str]:
    parts = errors.missed, errors.false_alarm, errors.confusion
    shares = (f"{100 * part / errors.scored:.1f}" if errors.scored else "–" for part in parts)
    return [name, f"{100 * errors.rate:.1f}", *shares, f"{errors.scored:.1f}"]


def _draw(
    results: Sequence[Diarization], rows: list[tuple[Diarization, str]], axes: "Axes"
) -> None:
    from matplotlib.ticker import MaxNLocator

    from fewvox.report.drawing import short_name

    colours, labels = numbered(speaker for _, speaker in rows), []
    for row, (result, speaker) in enumerate(rows):
        bars = [(start, end - start) for start, end, who in result.turns if who == speaker]
        axes.broken_barh(bars, (row - 0.35, 0.7), color=f"C{colours[row]}", linewidth=0)
        labels.append(short_name(f"{result.recording}: " * (len(results) > 1) + speaker))
    first = min((each.start for each in results), default=0)
    last = max((each.end for each in results), default=0)
    axes.set_yticks(range(len(rows)), labels)
    axes.set(
        xlabel="Time", xlim=(first, max(last, first + 1)), ylim=(max(len(rows), 1) - 0.5, -0.5)
    )
    axes.xaxis.set_major_locator(MaxNLocator(steps=[1, 3, 6, 10], integer=True))
    axes.xaxis.set_major_formatter(lambda seconds, _: clock(seconds, 0))
    axes.grid(False, axis="y")
