"""The figures of a report. Each function draws one on the axes that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from scipy.special import ndtr, ndtri

from fewvox.core.text import printable
from fewvox.experiments.comparisons import Comparison, MixtureSearch
from fewvox.experiments.results import Result
from fewvox.experiments.scored import Rankings
from fewvox.report.tables import MEASURE_NAMES

MOST_CURVES = 8
MOST_CONFUSED_SPEAKERS = 40
_DET_PERCENTS = (0.01, 0.1, 1, 5, 20, 50, 80)
_LONGEST_NAME = 36


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[Axes], None]
    inches: tuple[float, float] = (5.2, 3.9)


def leading(comparison: Comparison) -> list[Result]:
    """The best few results, in their given order: more curves than this cannot be told apart."""
    best = sorted(comparison, key=comparison.rate)[:MOST_CURVES]
    return [result for result in comparison if result in best]


def plots(comparison: Comparison) -> list[Plot]:
    """Every figure that these results allow."""
    found = []
    shown, best = leading(comparison), comparison.best
    some = f" The best {len(shown)} are drawn." if len(shown) < len(comparison) else ""
    if isinstance(comparison, MixtureSearch):
        caption = "Error at each point tried, the winners, and the line through them."
        found.append(Plot("search", caption, partial(_search, comparison)))
    else:
        for number, key in enumerate(comparison.varied, start=1):
            caption = f"Error against {printable(key)}, with 95% intervals."
            found.append(Plot(f"sweep-{number}", caption, partial(_sweep, comparison, key)))
    if detected := [result for result in shown if result.trials.curve]:
        caption = f"Detection error trade-off. Dots mark the EER.{some}"
        found.append(Plot("det", caption, partial(_det, detected)))
    if best.rankings:
        caption = f"How often the true speaker is among the best N.{some}"
        found.append(Plot("ranks", caption, partial(_ranks, shown)))
    if len(comparison) > 1:
        caption = f"Accuracy against time, with any compilation but not the shared features.{some}"
        time = partial(_cost, comparison, "Seconds to enrol and score", _seconds)
        found.append(Plot("time", caption, time))
        caption = f"Accuracy against model size.{some}"
        size = partial(_cost, comparison, "Parameters a voice", _parameters)
        found.append(Plot("size", caption, size))
    for number, result in enumerate(comparison, start=1):
        if result is best or (result in shown and not comparison.varied):
            found += _plots_of_one(result, f"-{number}" if len(comparison) > 1 else "")
    return found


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
        (line,) = axes.plot(*corners)
        axes.plot(100 * curve.eer, 100 * curve.eer, "o", color=line.get_color())
    probit = (
        lambda percent: ndtri(np.clip(percent / 100, 1e-9, 1 - 1e-9)),
        lambda z: 100 * ndtr(z),
    )
    axes.set_xscale("function", functions=probit)
    axes.set_yscale("function", functions=probit)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(_DET_PERCENTS, [f"{percent:g}" for percent in _DET_PERCENTS])
    axes.set(xlim=(low, high), ylim=(max(low, 0.1), high))
    axes.set(xlabel="False alarms (%)", ylabel="Misses (%)")
    _legend(axes, axes.lines[::2], [result.label for result in results])


def _ranks(results: Sequence[Result], axes: Axes) -> None:
    counts = range(1, min(results[0].speakers, 20) + 1)
    for result in results:
        assert result.rankings is not None
        axes.plot(counts, [100 * result.rankings.top(count) for count in counts], ".-")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="N", ylabel="True speaker in the top N (%)")
    _legend(axes, axes.lines, [result.label for result in results])


def _sweep(comparison: Comparison, key: str, axes: Axes) -> None:
    def others(result: Result) -> str:
        return ", ".join(f"{name}={v}" for name, v in result.settings.items() if name != key)

    values = [result.settings[key] for result in comparison]
    numeric = all(type(value) in (int, float) for value in values)
    names = list(dict.fromkeys(map(str, values)))
    series = {label: list(same) for label, same in groupby(sorted(comparison, key=others), others)}
    ranked = sorted(series, key=lambda label: min(map(comparison.rate, series[label])))
    labels = ranked[:MOST_CURVES]
    for label in labels:
        settings = [result.settings[key] for result in series[label]]
        places = settings if numeric else [names.index(str(value)) for value in settings]
        order = np.argsort(places)
        rates, bars = _rates_and_bars(comparison, series[label])
        style = "o-" if numeric else "o"
        axes.errorbar(np.array(places)[order], rates[order], bars[:, order], fmt=style, capsize=3)
    if not numeric:
        axes.set_xticks(range(len(names)), map(_name, names))
    elif all(type(value) is int for value in values):
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set(xlabel=_name(key), ylabel=f"{MEASURE_NAMES[comparison.measure]} (%)", ylim=(0, None))
    if len(series) > 1:
        _legend(axes, axes.containers, labels)


def _search(search: MixtureSearch, axes: Axes) -> None:
    tried = np.array([list(result.settings.values()) for result in search])
    errors = [100 * search.rate(result) for result in search]
    points = axes.scatter(tried[:, 0], tried[:, 1], c=errors, cmap="viridis_r", s=45)
    axes.figure.colorbar(points, ax=axes, label="Error (%)")
    (winners,) = axes.plot(*np.array(search.winners).T, "oC1", markersize=12, fillstyle="none")
    seconds = np.array([0, tried[:, 0].max()])
    (line,) = axes.plot(seconds, search.slope * seconds + search.intercept, color="C1")
    axes.set(xlabel="Seconds of enrolment speech", ylabel="Mixtures")
    _legend(axes, [winners, line], ["best", f"{search.slope:g}·t {search.intercept:+g}"])


def _seconds(result: Result) -> float:
    return max(result.seconds["enrol"] + result.seconds["score"], 1e-3)


def _parameters(result: Result) -> float:
    return max(result.parameters_per_voice, 1)


def _cost(comparison: Comparison, name: str, cost: Callable[[Result], float], axes: Axes) -> None:
    results = leading(comparison)
    for result in results:
        rates, bars = _rates_and_bars(comparison, [result])
        axes.errorbar(cost(result), 100 - rates, bars[::-1], fmt="o", capsize=3)
    costs = [cost(result) for result in results]
    if max(costs) > 20 * min(costs):
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        axes.set_xlim(0, 1.1 * max(costs))
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.9g}"))
    accuracy = "Identified (%)" if comparison.measure == "error_rate" else "100 − EER (%)"
    axes.set(xlabel=name, ylabel=accuracy)
    _legend(axes, axes.containers, [result.label for result in results])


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
    for scores in kinds.values():
        counts, _ = np.histogram(np.clip(scores.astype(float), edges[0], edges[-1]), edges)
        axes.stairs(100 * counts / len(scores), edges, fill=True, alpha=0.6)
    _legend(axes, axes.patches, list(kinds))


def _confusion(rankings: Rankings, axes: Axes) -> None:
    truth, guesses = rankings.truth, rankings.guesses
    errors, tests = rankings.errors_by_speaker()
    mistaken_for = np.bincount(guesses[(guesses >= 0) & (guesses != truth)], minlength=len(tests))
    kept = np.sort(np.argsort(-errors - mistaken_for, kind="stable")[:MOST_CONFUSED_SPEAKERS])
    counts = (truth == kept[:, None]).astype(np.float32) @ (guesses[:, None] == kept)
    shares = np.ma.masked_equal(100 * counts / np.maximum(tests[kept], 1)[:, None], 0)
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.4, 0, 100), interpolation="none")
    axes.figure.colorbar(image, ax=axes, label="Share of the speaker's clips (%)", shrink=0.8)
    names = [_name(rankings.speakers[column], 14) for column in kept]
    size = min(9, 220 / len(kept))
    axes.set_xticks(range(len(kept)), names, rotation=90, fontsize=size)
    axes.set_yticks(range(len(kept)), names, fontsize=size)
    axes.set(xlabel="Taken for", ylabel="Speaker")
    axes.grid(visible=False)


def _rates_and_bars(comparison: Comparison, results: Sequence[Result]) -> tuple[np.ndarray, ...]:
    rates = 100 * np.array([comparison.rate(result) for result in results])
    ends = 100 * np.array([comparison.interval(result) for result in results])
    return rates, np.abs(ends.T - rates)


def _legend(axes: Axes, handles: Sequence, labels: Sequence[str]) -> None:
    axes.legend(list(handles), [_name(label) for label in labels])


def _name(text: str, longest: int = _LONGEST_NAME) -> str:
    """Shortened in the middle, since names tend to differ at one end or the other."""
    text = printable(text)
    half = longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"
