"""The report's plots, as SVG."""

import io
import math
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from revsum_jax.study.analyses import Subsets, accuracy_on, conflict_sets, length_sets
from revsum_jax.study.design import PLOTTED, REFERENCE
from revsum_jax.study.saved import Entry, Study

_PANELS_ACROSS = 5


def figures(study: Study) -> dict[str, str]:
    """By name, which is that of the table with the same numbers."""
    if not study.classifiers:
        return {}
    plotted = study.entries(["review_pool", "summary_pool", *PLOTTED]) or study.classifiers
    drawn = {"accuracy": _accuracy(study), "figure5": _by_length(plotted, length_sets(study))}
    if sets := conflict_sets(study):
        drawn["figure4"] = _by_conflict(plotted, sets)
    drawn["learning_curves"] = _learning_curves(study.classifiers)
    return {name: _svg(figure) for name, figure in drawn.items()}


def _accuracy(study: Study) -> Figure:
    entries = study.classifiers
    figure, axes = _plot(height=1 + 0.25 * len(entries))
    for place, entry in enumerate(entries):
        colour = "C0" if entry.summaries == "real" else "C1"
        axes.hlines(place, *study.resampler.interval(entry.correct), colour, alpha=0.5, linewidth=3)
        seeds = [run.results["test"]["accuracy"] for run in entry.runs]
        axes.plot(seeds, [place] * len(seeds), "o", color=colour, markersize=4)
    if reference := study.entry(REFERENCE):
        axes.axvline(reference.mean("accuracy"), color="grey", linestyle=":", linewidth=1)
    axes.set_yticks(range(len(entries)), [entry.label for entry in entries])
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("Test accuracy: a dot for each seed, and the mean's 95% interval")
    return figure


def _by_conflict(entries: Sequence[Entry], sets: Subsets) -> Figure:
    figure, axes = _plot(height=3.4)
    width = 0.8 / len(entries)
    for index, entry in enumerate(entries):
        places = np.arange(len(sets)) + width * (index - (len(entries) - 1) / 2)
        axes.bar(places, _accuracies(entry, sets), width, label=entry.label)
    return _over_subsets(figure, axes, sets, "Set")


def _by_length(entries: Sequence[Entry], sets: Subsets) -> Figure:
    figure, axes = _plot(height=3.4)
    for entry in entries:
        axes.plot(_accuracies(entry, sets), marker="o", markersize=4, label=entry.label)
    return _over_subsets(figure, axes, sets, "Words in the review")


def _learning_curves(entries: Sequence[Entry]) -> Figure:
    across = min(len(entries), _PANELS_ACROSS)
    down = math.ceil(len(entries) / across)
    figure = Figure((1 + 2 * across, 0.8 + 1.6 * down), layout="constrained")
    panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, entry in zip(panels, entries, strict=False):
        for run in entry.runs:
            axes.plot(*([line[key] for line in run.dev_log] for key in ("step", "accuracy")), ".-")
        axes.set_title(entry.label, fontsize=9)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(alpha=0.3)
    for axes in panels[len(entries) :]:
        axes.set_axis_off()
    figure.supxlabel("Step")
    figure.supylabel("Dev accuracy")
    return figure


def _accuracies(entry: Entry, sets: Subsets) -> np.ndarray:
    return np.array([accuracy_on(entry, subset) for subset in sets.values()], float)


def _plot(height: float) -> tuple[Figure, Axes]:
    figure = Figure((8, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _over_subsets(figure: Figure, axes: Axes, sets: Subsets, label: str) -> Figure:
    names = [f"{column.heading}\n(n = {subset.sum():,})" for column, subset in sets.items()]
    axes.set_xticks(range(len(sets)), names)
    axes.set(xlabel=label, ylabel="Test accuracy")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    # A fixed salt and no date, so that the same runs give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "revsum"}):
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
