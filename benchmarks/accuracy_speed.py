"""Records finished runs' scores, times their predictions in turns, and plots the two together.

python benchmarks/accuracy_speed.py scores NAME=RUN ... >> SCORES
python benchmarks/accuracy_speed.py averaged DEV TEST NAME=RUN ... >> SCORES
python benchmarks/accuracy_speed.py speeds REVIEWS NAME=RUN ... > SPEEDS
python benchmarks/accuracy_speed.py plot SCORES SPEEDS FIGURE
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, ScalarFormatter

import revsum_jax
from revsum_jax.reading.readers import usable_reviews
from revsum_jax.scoring.metrics import scores_with_loss
from revsum_jax.system.host import prepare_host

ROUNDS = 3
TURN_SECONDS = 10  # One pass of a fast model is so short that a garbage collection would skew it.
KEPT = ("accuracy", "accuracy_interval", "macro_f1", "mae", "loss", "ece")


def scores(*named_runs: str) -> None:
    """A model's seeds share its name."""
    for name, run in (each.split("=", 1) for each in named_runs):
        results = json.loads(Path(run, "results.json").read_text())
        row = {"name": name} | {key: results[key] for key in ("seed", "parameters", "best_step")}
        for split in (key for key in results if key.startswith(("dev", "test"))):
            row[split] = {key: results[split][key] for key in KEPT}
        print(json.dumps(row))


def averaged(dev_path: str, test_path: str, *named_runs: str) -> None:
    """One row, for the mean of the runs' probabilities."""
    prepare_host()
    runs = by_name(named_runs)
    predictors = [revsum_jax.load(run) for run in runs.values()]
    row: dict[str, Any] = {"name": " + ".join(runs)}
    for split, path in (("dev", dev_path), ("test", test_path)):
        reviews, summaries, ratings = zip(*(x[:3] for _, x in usable_reviews(path)), strict=True)
        answers = [predictor.predict(reviews, summaries) for predictor in predictors]
        mean = np.array([[each["probabilities"] for each in own] for own in answers]).mean(axis=0)
        scored = scores_with_loss(np.log(mean), np.array(ratings) - 1)
        row[split] = {key: scored[key] for key in KEPT}
    print(json.dumps(row))


def speeds(path: str, *named_runs: str) -> None:
    """From text to probabilities, as `predict` does by default. An untimed round compiles."""
    prepare_host()
    reviews, summaries = zip(*(review[:2] for _, review in usable_reviews(path)), strict=True)
    predictors = {name: revsum_jax.load(run) for name, run in by_name(named_runs).items()}
    rates: dict[str, list[float]] = {name: [] for name in predictors}
    for _ in range(1 + ROUNDS):
        for name, predictor in predictors.items():
            start, rated = time.perf_counter(), 0
            while (seconds := time.perf_counter() - start) < TURN_SECONDS:
                rated += len(predictor.predict(reviews, summaries))
            rates[name].append(round(rated / seconds, 1))
    for name, (_, *timed) in rates.items():
        row = {"name": name, "reviews_per_s": statistics.median(timed), "rounds": timed}
        print(json.dumps(row))


def plot(scores_path: str, speeds_path: str, figure_path: str) -> None:
    figure = Figure((7, 4), layout="constrained")
    axes, scored = figure.subplots(), read_rows(scores_path)
    for timed in read_rows(speeds_path):
        name, speed = timed["name"], timed["reviews_per_s"]
        seeds = [row["test"] for row in scored if row["name"] == name]
        accuracy = statistics.mean(test["accuracy"] for test in seeds)
        interval = np.mean([test["accuracy_interval"] for test in seeds], axis=0)
        colour = "C1" if name == "marc_best" else "C0"
        axes.plot([speed] * 2, interval, color=colour, alpha=0.35, linewidth=3)
        axes.plot(speed, accuracy, "o", color=colour)
        axes.annotate(name, (speed, accuracy), (7, -3), textcoords="offset points")
    axes.set(xscale="log", xlabel="Reviews predicted per second")
    axes.set_ylabel("Test accuracy, with its 95% interval")
    axes.margins(x=0.18)
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.hashsalt": "revsum"}):  # The same rows give the same bytes.
        figure.savefig(figure_path, metadata={"Date": None})


def by_name(named_runs: tuple[str, ...]) -> dict[str, str]:
    return dict(each.split("=", 1) for each in named_runs)


def read_rows(path: str) -> list[dict[str, Any]]:
    return list(map(json.loads, Path(path).read_text().splitlines()))


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]]
    commands = {"scores": scores, "averaged": averaged, "speeds": speeds, "plot": plot}
    commands[sys.argv[1]](*sys.argv[2:])
