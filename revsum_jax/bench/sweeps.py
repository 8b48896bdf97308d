"""The same race at several batch sizes, review lengths or device counts, and its plot."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from revsum_jax.bench.race import Hardware, Rules, find_hardware, race
from revsum_jax.bench.workload import Workload, build_workload, with_review_length
from revsum_jax.config import Config
from revsum_jax.config.fields import with_overrides
from revsum_jax.errors import UserError
from revsum_jax.system.outputs import OutputFile, check_outside_models

logger = logging.getLogger(__name__)

_AXIS_LABELS = {"batch": "Reviews per step", "length": "Tokens per review", "devices": "Devices"}
_SUFFIXES = (".png", ".svg", ".pdf")
_FIELDS = {"batch": "train.batch_size", "devices": "runtime.devices"}


def sweep(config: Config, rules: Rules, axis: str, values: Sequence[int] | None) -> dict[str, Any]:
    """A report per value. Every value is checked before the first is timed."""
    workload, points = build_workload(config), []

    def planned(value: int) -> tuple[int, Hardware, Workload]:
        changed = with_overrides(config, {_FIELDS[axis]: value} if axis in _FIELDS else {})
        reviews = with_review_length(workload, value) if axis == "length" else workload
        return value, find_hardware(changed, reviews.vocabulary), reviews

    plans = [planned(value) for value in values or _default_values(axis, config, workload)]
    for value, hardware, reviews in plans:
        logger.info("Sweeping %s: %d", axis, value)
        points.append({"value": value} | race(hardware, reviews, rules))
    return {"sweep": axis, "points": points}


def _default_values(axis: str, config: Config, workload: Workload) -> Sequence[int]:
    if axis != "devices":
        return (32, 64, 128, 256)
    most = find_hardware(config, workload.vocabulary).config.runtime.devices or 1
    return [count for count in range(1, most + 1) if most % count == 0]


def check_plot_path(path: Path) -> None:
    """For before the sweep, which takes minutes."""
    if path.suffix not in _SUFFIXES:
        raise UserError(f"--plot needs a name that ends in one of {', '.join(_SUFFIXES)}.")
    check_outside_models(path)
    path.parent.mkdir(parents=True, exist_ok=True)


def plot_sweep(report: dict[str, Any], target: OutputFile) -> None:
    """A line per implementation, with bars from its slowest round to its fastest."""
    from matplotlib.figure import Figure

    lines: dict[str, list[tuple[float, ...]]] = {}
    for point in report["points"]:
        for result in point["results"]:
            high, low = (1000 * point["batch_size"] / ms for ms in result["step_ms_range"])
            row = (point["value"], result["examples_per_s"], low, high)
            lines.setdefault(result["name"], []).append(row)

    figure = Figure(figsize=(5.6, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, rows in lines.items():
        values, rates, lows, highs = zip(*sorted(rows), strict=True)
        (line,) = axes.plot(values, rates, marker="o", label=name)
        axes.vlines(values, lows, highs, color=line.get_color())
    first, ticks = report["points"][0], [point["value"] for point in report["points"]]
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.set_ylim(bottom=0)
    axes.set(xlabel=_AXIS_LABELS[report["sweep"]], ylabel="Reviews per second")
    axes.set_title(f"{first['mode'].capitalize()} on {first['device']}")
    axes.grid(alpha=0.3)
    axes.legend()
    with target.opened() as file:
        figure.savefig(file, format=target.path.suffix[1:], dpi=110)
