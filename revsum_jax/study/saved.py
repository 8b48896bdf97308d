"""Finished runs as a report reads them: results, test predictions and metrics, and no weights."""

import collections
import dataclasses
import functools
import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from etils import epath

from revsum_jax.errors import UserError
from revsum_jax.runs.folder import RunFolder
from revsum_jax.runs.withheld import numbered
from revsum_jax.study.design import ENTRANTS, REFERENCE, TABLE_3, Entrant
from revsum_jax.study.significance import Resampler
from revsum_jax.system import storage

logger = logging.getLogger(__name__)

Record = dict[str, Any]

_SEARCH_DEPTH = 2  # Runs, a sweep of runs, or a folder of sweeps.


@dataclasses.dataclass(frozen=True)
class SavedRun:
    path: epath.Path
    results: Record
    predictions: list[Record]
    dev_log: list[Record]

    def column(self, key: str) -> np.ndarray:
        return np.array([row[key] for row in self.predictions])


@dataclasses.dataclass(frozen=True)
class Entry:
    """A table's row: one model on one kind of summary, with a run for each seed."""

    name: str
    summaries: str
    runs: list[SavedRun]

    @property
    def label(self) -> str:
        return self.name if self.summaries == "real" else f"{self.name}, generated"

    @functools.cached_property
    def correct(self) -> np.ndarray:
        """For each test review, the share of the seeds that rate it correctly."""
        return np.mean([run.column("rating") == run.column("true_rating") for run in self.runs], 0)

    def mean(self, score: str, split: str = "test") -> float:
        return float(np.mean([run.results[split][score] for run in self.runs]))


class Study:
    """The runs that share a corpus and a test set."""

    def __init__(self, runs: Sequence[SavedRun]) -> None:
        entries = _entries(runs)
        self.summarizers = [each for each in entries if "rouge_l" in each.runs[0].results["test"]]
        self.classifiers = [each for each in entries if "accuracy" in each.runs[0].results["test"]]
        # What the test set is like comes from one run, with real summaries if there is one.
        self.example = (self.classifiers or self.summarizers)[0].runs[0]
        self.resampler = Resampler(self.example.column("product").tolist())

    def entry(self, name: str, summaries: str = "real") -> Entry | None:
        return next(iter(self.entries([name], summaries)), None)

    def entries(self, names: Sequence[str], summaries: str = "real") -> list[Entry]:
        """Those of the named ones that were trained."""
        found = {each.name: each for each in self.classifiers if each.summaries == summaries}
        return [found[name] for name in names if name in found]


def load_studies(folders: Sequence[storage.Name]) -> list[Study]:
    by_test_set = collections.defaultdict(list)
    found = (run for name in folders for run in _run_folders(storage.locate(name), _SEARCH_DEPTH))
    for folder in {run.path: run for run in found}.values():
        try:
            if not (run := _read(folder)):
                continue
            facts = [run.column(key).tolist() for key in ("true_rating", "review_words")]
            facts.append(numbered(run.column("product").tolist()))  # As in an export.
            corpus = run.results["corpus"]
            by_test_set[json.dumps([corpus["reviews"], corpus["review_words"], facts])].append(run)
        except (ValueError, KeyError, TypeError, AttributeError, FileNotFoundError) as error:
            raise UserError(
                f"The results, predictions or metrics in {folder.path} are damaged ({error!r}). "
                "Delete its results.json and train it again; a finished run is only scored."
            ) from error
    if not by_test_set:
        raise UserError(f"There is no finished run in {', '.join(map(str, folders))}.")
    return [Study(runs) for runs in by_test_set.values()]


def _run_folders(path: epath.Path, depth: int) -> Iterator[RunFolder]:
    if not path.is_dir():
        raise UserError(f"{path} is not a folder.")
    folder = RunFolder(path)
    if folder.results.exists() and folder.predictions.exists():
        yield folder
    elif folder.manifest.exists():
        logger.warning("Left out %s, which hasn't finished.", path)
    elif depth:
        for child in sorted(path.iterdir()):
            if child.is_dir():
                yield from _run_folders(child, depth - 1)


def _read(folder: RunFolder) -> SavedRun | None:
    predictions, log = (
        [json.loads(line) for line in path.read_bytes().splitlines()]
        for path in (folder.predictions, folder.metrics)
    )
    results = json.loads(folder.results.read_bytes())
    if not results["test"].keys() & {"accuracy", "rouge_l"}:
        logger.warning("Left out %s, which `revsum decsum evaluate` reports on.", folder.path)
        return None
    if len(predictions) < results["test"]["count"]:
        raise ValueError(f"{len(predictions)} predictions for {results['test']['count']} reviews")
    return SavedRun(folder.path, results, predictions, [r for r in log if r["split"] == "dev"])


def _entries(runs: Sequence[SavedRun]) -> list[Entry]:
    groups = collections.defaultdict(list)
    for run in sorted(runs, key=lambda run: run.results["seed"]):
        name = Entrant(run.results["model"], run.results["layers"]).name
        groups[name, run.results["summaries"]].append(run)
    for first, *others in groups.values():
        seeds = {first.results["seed"]}
        for run in others:
            alike = all(run.results[key] == first.results[key] for key in ("parameters", "steps"))
            if run.results["seed"] in seeds or not alike:
                raise UserError(
                    f"{first.path} and {run.path} are the same model, but not seeds of one "
                    "experiment. Report on them separately."
                )
            seeds.add(run.results["seed"])
    places = {name: place for place, name in enumerate(dict.fromkeys([*TABLE_3, *ENTRANTS]))}

    def place(key: tuple[str, str]) -> tuple[object, ...]:
        name, summaries = key
        return summaries != "real", name == REFERENCE, places.get(name, len(places)), name

    return [Entry(*key, groups[key]) for key in sorted(groups, key=place)]
