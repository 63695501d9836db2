"""What a report holds, for each kind of result. Figures are drawn only when they are asked for."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from fewvox.experiments.comparisons import Comparison, as_comparison
from fewvox.experiments.results import Result
from fewvox.meetings.results import Diarization
from fewvox.report.meetings import meeting_tables, timeline_plot, turn_records
from fewvox.report.tables import Table, records_to_csv, speakers_table, tables, to_csv
from fewvox.report.training import training_plots, training_records, training_table
from fewvox.trainer.results import TrainingRun

if TYPE_CHECKING:
    from fewvox.report.figures import Plot

type Reported = Result | Comparison | TrainingRun | Diarization | Sequence[Diarization]


class Contents(NamedTuple):
    subjects: Sequence[str]
    """What its title names."""
    data: Callable[[], Any]
    csv: Callable[[], str]
    tables: Callable[[bool], list[Table]]
    """Given whether they are for a paper."""
    plots: Callable[[], list["Plot"]]
    details: Callable[[], dict[str, Any]] = dict
    """What only the page shows."""
    is_timeline: bool = False


def contents_of(results: Reported) -> Contents:
    if isinstance(results, TrainingRun):
        return _of_training(results)
    if isinstance(results, Result | Comparison):
        return _of_experiment(results, as_comparison(results))
    return _of_meetings([results] if isinstance(results, Diarization) else results)


def _of_training(run: TrainingRun) -> Contents:
    return Contents(
        [run.recipe.resolve().parent.name],
        run.to_dict,
        lambda: records_to_csv(training_records(run)),
        lambda _: [training_table(run)],
        partial(training_plots, run),
    )


def _of_meetings(results: Sequence[Diarization]) -> Contents:
    heard = [each for each in results if not each.error]
    return Contents(
        list(dict.fromkeys(each.recording for each in heard)),
        lambda: [each.to_json() for each in results],
        lambda: records_to_csv(turn_records(heard)),
        lambda _: meeting_tables(heard),
        lambda: [timeline_plot(heard)],
        is_timeline=True,
    )


def _of_experiment(results: Result | Comparison, comparison: Comparison) -> Contents:
    def plots() -> list["Plot"]:
        from fewvox.report import figures

        return figures.plots(comparison)

    def details() -> dict[str, Any]:
        from fewvox.report.figures import leading

        return {
            "results": comparison.results,
            "by_speaker": speakers_table(leading(comparison)) if comparison.best.rankings else None,
            "unscored": list(dict.fromkeys(line for each in comparison for line in each.unscored)),
        }

    csv, shown = partial(to_csv, comparison), partial(tables, results)
    return Contents(comparison.recipes, results.to_dict, csv, shown, plots, details)
