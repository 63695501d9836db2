"""The figures of a report. Each function draws one on the axes that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from scipy.special import ndtr, ndtri

from fewvox.core.text import printable
from fewvox.experiments.amounts import ENROL_SECONDS
from fewvox.experiments.comparisons import Comparison, MixtureSearch
from fewvox.experiments.results import Result
from fewvox.experiments.scored import Rankings
from fewvox.report.drawing import MOST_CURVES, add_legend, draw_points, rates_and_bars, short_name
from fewvox.report.sweep_figure import draw_sweep, series_of
from fewvox.report.wording import label_in_words, setting_title

MOST_CONFUSED_SPEAKERS = 40
_DET_PERCENTS = (0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80)


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[Axes], None]
    inches: tuple[float, float] = (5.2, 3.9)


def leading(comparison: Comparison) -> list[Result]:
    """The best few results, in their given order: more curves than this cannot be told apart."""
    candidates = _comparable(comparison)
    best = sorted(candidates, key=comparison.rate)[:MOST_CURVES]
    return [result for result in candidates if result in best]


def _comparable(comparison: Comparison) -> Sequence[Result]:
    """A sweep's points, or else the recipes at the first of any varied settings."""
    return comparison.results if comparison.is_sweep else comparison.by_settings()[0]


def plots(comparison: Comparison) -> list[Plot]:
    """Every figure that these results allow."""
    found = []
    shown = leading(comparison)
    best = min(shown, key=comparison.rate)
    some = _left_out(len(_comparable(comparison)))
    if isinstance(comparison, MixtureSearch):
        caption = "Error at each point tried, the winners, and the line through them."
        found.append(Plot("search", caption, partial(_search, comparison)))
    else:
        for number, key in enumerate(comparison.varied, start=1):
            caption = f"Error against {printable(key)}, with 95% intervals."
            caption += _left_out(len(series_of(comparison, key)))
            found.append(Plot(f"sweep-{number}", caption, partial(draw_sweep, comparison, key)))
    if detected := [result for result in shown if result.trials.curve]:
        caption = f"Detection error trade-off. Markers show the EER.{some}"
        found.append(Plot("det", caption, partial(_det, detected)))
    if best.rankings:
        caption = f"How often the true speaker is among the best N.{some}"
        found.append(Plot("ranks", caption, partial(_ranks, shown)))
    if len(comparison) > 1:
        caption = f"Accuracy against time, with any compilation but not the shared features.{some}"
        time = partial(_cost, comparison, "Time to enrol and score (s)", _seconds)
        found.append(Plot("time", caption, time))
        caption = f"Accuracy against model size: any network and background, and one voice.{some}"
        size = partial(_cost, comparison, "Parameters", _parameters)
        found.append(Plot("size", caption, size))
    for number, result in enumerate(comparison, start=1):
        if result is best or (result in shown and not comparison.is_sweep):
            found += _plots_of_one(result, f"-{number}" if len(comparison) > 1 else "")
    return found


def _left_out(curves: int) -> str:
    return f" The best {MOST_CURVES} are drawn." if curves > MOST_CURVES else ""


def _plots_of_one(result: Result, suffix: str) -> list[Plot]:
    label = printable(result.label)
    found = [Plot(f"scores{suffix}", f"Scores of {label}.", partial(_histograms, result))]
    if result.rankings:
        many = result.speakers > MOST_CONFUSED_SPEAKERS
        some = f", for the {MOST_CONFUSED_SPEAKERS} speakers most often confused" if many else ""
        draw = partial(_confusion, result.rankings)
        found.append(Plot(f"confusion{suffix}", f"Confusions of {label}{some}.", draw, (5.2, 4.6)))
    return found


def _det(results: Sequence[Result], axes: Axes) -> None:
    fewest = min(len(result.trials.nontargets) for result in results)
    low, high = np.clip(50 / fewest, _DET_PERCENTS[0], 1), _DET_PERCENTS[-1]
    for result in results:
        curve = result.trials.curve
        assert curve is not None
        corners = 100 * np.clip([curve.false_alarms, curve.misses], 1e-6, 1 - 1e-6)
        (line,) = axes.plot(*corners, markevery=[])
        eer = 100 * curve.eer
        axes.scatter(eer, eer, color=line.get_color(), marker=line.get_marker(), zorder=3)
    probit = (
        lambda percent: ndtri(np.clip(percent / 100, 1e-9, 1 - 1e-9)),
        lambda z: 100 * ndtr(z),
    )
    axes.set_xscale("function", functions=probit)
    axes.set_yscale("function", functions=probit)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(_DET_PERCENTS, [f"{percent:g}" for percent in _DET_PERCENTS])
    axes.set(xlim=(low, high), ylim=(max(low, 0.1), high))
    axes.set(xlabel="False-alarm rate (%)", ylabel="Miss rate (%)")
    add_legend(axes, axes.lines, map(label_in_words, results))


def _ranks(results: Sequence[Result], axes: Axes) -> None:
    counts = range(1, min(results[0].speakers, 20) + 1)
    for result in results:
        assert result.rankings is not None
        axes.plot(counts, [100 * result.rankings.top(count) for count in counts])
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Rank N", ylabel="True speaker in the top N (%)")
    add_legend(axes, axes.lines, map(label_in_words, results))


def _search(search: MixtureSearch, axes: Axes) -> None:
    tried = np.array([list(result.settings.values()) for result in search])
    errors = [100 * search.rate(result) for result in search]
    points = axes.scatter(tried[:, 0], tried[:, 1], c=errors, cmap="viridis_r", s=45)
    axes.figure.colorbar(points, ax=axes, label="Error (%)")
    (winners,) = axes.plot(*np.array(search.winners).T, "oC1", markersize=12, fillstyle="none")
    seconds = np.array([0, tried[:, 0].max()])
    (line,) = axes.plot(seconds, search.slope * seconds + search.intercept, "-C1", marker="")
    axes.set(xlabel=setting_title(ENROL_SECONDS), ylabel="Mixtures")
    add_legend(axes, [winners, line], ["best", f"{search.slope:g}·t {search.intercept:+g}"])


def _seconds(result: Result) -> float:
    return max(result.seconds["enrol"] + result.seconds["score"], 1e-3)


def _parameters(result: Result) -> float:
    return max(result.parameters, 1)


def _cost(comparison: Comparison, name: str, cost: Callable[[Result], float], axes: Axes) -> None:
    results, markers = leading(comparison), []
    for result in results:
        rates, bars = rates_and_bars(comparison, [result])
        markers.append(draw_points(axes, cost(result), 100 - rates, bars[::-1]))
    costs = [cost(result) for result in results]
    if max(costs) > 20 * min(costs):
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        axes.set_xlim(0, 1.1 * max(costs))
    axes.xaxis.set_major_formatter(_short_number)
    accuracy = "Identified (%)" if comparison.measure == "error_rate" else "100 − EER (%)"
    axes.set(xlabel=name, ylabel=accuracy)
    add_legend(axes, markers, map(label_in_words, results))


def _histograms(result: Result, axes: Axes) -> None:
    kinds = {"other speakers": result.trials.nontargets, "same speaker": result.trials.targets}
    kinds = {kind: scores[np.isfinite(scores)] for kind, scores in kinds.items()}
    kinds = {kind: scores for kind, scores in kinds.items() if len(scores)}
    axes.set(xlabel="Score", ylabel="Share of trials (%)")
    if not kinds:
        return
    # A few wild likelihoods would squeeze the rest into one bar, so they join the end bars.
    ends = np.array([np.quantile(scores, [0.002, 0.998]) for scores in kinds.values()], dtype=float)
    edges = np.histogram_bin_edges(ends, bins=50)
    for scores, hatch in zip(kinds.values(), ("", "////"), strict=False):
        counts, _ = np.histogram(np.clip(scores.astype(float), edges[0], edges[-1]), edges)
        axes.stairs(100 * counts / len(scores), edges, fill=True, alpha=0.6, hatch=hatch)
    add_legend(axes, axes.patches, list(kinds))


def _confusion(rankings: Rankings, axes: Axes) -> None:
    truth, guesses = rankings.truth, rankings.guesses
    errors, tests = rankings.errors_by_speaker()
    mistaken_for = np.bincount(guesses[(guesses >= 0) & (guesses != truth)], minlength=len(tests))
    kept = np.sort(np.argsort(-errors - mistaken_for, kind="stable")[:MOST_CONFUSED_SPEAKERS])
    counts = (truth == kept[:, None]).astype(np.float32) @ (guesses[:, None] == kept)
    shares = np.ma.masked_equal(100 * counts / np.maximum(tests[kept], 1)[:, None], 0)
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.4, 0, 100), interpolation="none")
    axes.figure.colorbar(image, ax=axes, label="Share of the speaker's clips (%)", shrink=0.8)
    names = [short_name(rankings.speakers[column], 14) for column in kept]
    size = min(9, 220 / len(kept))
    axes.set_xticks(range(len(kept)), names, rotation=90, fontsize=size)
    axes.set_yticks(range(len(kept)), names, fontsize=size)
    axes.set(xlabel="Taken for", ylabel="Speaker")
    axes.grid(visible=False)


def _short_number(number: float, _: float) -> str:
    return ticker.EngFormatter(sep="")(number) if number >= 1000 else f"{number:g}"
