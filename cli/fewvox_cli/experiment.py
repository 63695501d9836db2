"""The options that every experiment takes, and the outputs that they ask for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import fewvox
from fewvox.core.errors import InputError
from fewvox_cli import options
from fewvox_cli.context import working
from fewvox_cli.options import OUTPUTS
from fewvox_cli.printing import say

if TYPE_CHECKING:
    from fewvox.experiments.evaluation import Options


@dataclass(frozen=True)
class Experiment:
    enrol: Annotated[
        list[str], Option("--enrol", "--enroll", metavar="SRC", help="The speech to enrol.")
    ]
    test: Annotated[list[str], Option(metavar="SRC", help="Other clips of the same speakers.")]
    strangers: Annotated[
        list[str] | None, Option(metavar="SRC", help="Clips of people who are not enrolled.")
    ] = None
    background: options.BackgroundSource = None
    cohort: options.Cohort = None
    trials: Annotated[
        Path | None, Option(metavar="FILE", help="Score only these Kaldi or VoxCeleb trials.")
    ] = None
    pattern: options.Pattern = None
    settings: options.Settings = None
    scorers: options.Scorers = None
    target_prior: Annotated[
        float,
        Option(metavar="P", help="The prior of a target trial in minDCF.", rich_help_panel=OUTPUTS),
    ] = 0.01
    reports: options.Reports = None
    figures: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Write figures as PDF, SVG, PNG.", rich_help_panel=OUTPUTS),
    ] = None
    scores: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write 'enrol test score' lines, or CSV for .csv; a file for each result.",
            rich_help_panel=OUTPUTS,
        ),
    ] = None
    plugins: options.Plugins = None
    seed: options.Seed = 0
    device: options.Device = None
    dask: options.Dask = None
    as_json: options.Json = False
    quiet: options.Quiet = False

    @property
    def keywords(self) -> "Options":
        """For `fewvox.evaluate` and its kin."""
        return {
            "strangers": self.strangers or None,
            "background": options.one_or_many(self.background),
            "cohort": options.one_or_many(self.cohort),
            "trials": self.trials,
            "pattern": self.pattern,
            "seed": self.seed,
            "target_prior": self.target_prior,
        }

    @contextmanager
    def running(
        self, *recipes: str, output: Path | None = None, inputs: Sequence[str] = ()
    ) -> Iterator[list["fewvox.Recipe"]]:
        """Checks that every output can be written, then yields the recipes. `output` and `inputs`
        are the command's own."""
        from fewvox.registry.recipes.added_scorers import load_with_scorers

        self._check_outputs(output, inputs)
        with working(self.plugins, self.device, quiet=self.quiet, dask=self.dask) as registry:
            yield load_with_scorers(recipes, self.scorers, self.settings, registry)

    def save(self, results: "fewvox.Result | fewvox.Comparison") -> None:
        written = fewvox.save_scores(results, self.scores) if self.scores else []
        for path in self.reports or ():
            fewvox.save_report(results, path)
            written.append(path)
        if self.figures:
            fewvox.save_figures(results, self.figures)
            written.append(self.figures)
        if written and not self.quiet:
            say(f"wrote {', '.join(map(str, written))}")

    def _check_outputs(self, output: Path | None, inputs: Sequence[str]) -> None:
        from fewvox.core.files import check_writable
        from fewvox.report import check_figures, check_report

        checks: list[tuple[Path | None, Callable[[Path], None]]] = [
            *((path, check_report) for path in self.reports or ()),
            (self.figures, check_figures),
            (self.scores, check_writable),
            (output, check_writable),
        ]
        given = self.enrol, self.test, self.strangers, self.background, self.cohort, inputs
        sources = [source for each in given for source in each or ()]
        taken = {Path(path).resolve() for path in (*sources, self.trials) if path}
        problems: list[str] = []
        for path, check in checks:
            if path is None:
                continue
            if path.resolve() in taken and not path.is_dir():
                problems.append(f"{path}: is already an input or an output of this command")
            taken.add(path.resolve())
            try:
                check(path)
            except InputError as error:
                problems += error.problems
        if problems:
            raise InputError(*problems)
