"""A training run as a table, and as curves."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from fewvox.report.tables import Table
from fewvox.trainer.results import Point, TrainingRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fewvox.report.figures import Plot


def training_table(run: TrainingRun) -> Table:
    """A row for each validation, or one for the end if there was none."""
    losses = {point.step: f"{point.value:.3f}" for point in run.losses}
    eers = {point.step: f"{100 * point.value:.2f}" for point in run.eers} or {run.steps: "–"}
    rows = [[f"{step:,}", losses.get(step, "–"), eer] for step, eer in eers.items()]
    note = (
        f"{run.parameters:,} parameters, trained on {run.speech_seconds / 3600:.2f} h from "
        f"{run.speakers:,} speakers and validated on {run.held_out:,} others."
    )
    if run.examples_per_second:
        note += f" {run.examples_per_second:,.0f} crops a second."
    return Table("Training", ["Step", "Loss", "Validation EER %"], rows, name_columns=0, note=note)


def training_records(run: TrainingRun) -> list[dict[str, float | None]]:
    """The loss and the EER at each step that has either."""
    losses, eers = ({point.step: point.value for point in each} for each in (run.losses, run.eers))
    return [{"step": n, "loss": losses.get(n), "eer": eers.get(n)} for n in sorted(losses | eers)]


def training_plots(run: TrainingRun) -> list["Plot"]:
    """The loss, and the validation EER if there is one."""
    from fewvox.report.figures import Plot

    caption = "Training loss. The margin, which rises early on, adds to it."
    found = [Plot("loss", caption, partial(_curve, run.losses, 1, "Loss", ""))]
    if run.eers:
        draw = partial(_curve, run.eers, 100, "Validation EER (%)", "o")
        found.append(Plot("validation", "EER among the speakers who were held out.", draw))
    return found


def _curve(points: Sequence[Point], scale: float, name: str, marker: str, axes: "Axes") -> None:
    axes.plot([p.step for p in points], [scale * p.value for p in points], marker=marker)
    axes.set(xlabel="Step", ylabel=name, xlim=(0, None))
