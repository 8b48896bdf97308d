"""Finished runs as a report reads them: results, test predictions and metrics, and no weights."""

import collections
import dataclasses
import functools
import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from etils import epath

from revsum_jax.config.fields import Mark, flatten
from revsum_jax.errors import UserError
from revsum_jax.runs.folder import RunFolder
from revsum_jax.runs.withheld import numbered
from revsum_jax.scoring import metrics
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
    settings: Record  # Those that make it the experiment that it is.

    def column(self, key: str) -> np.ndarray:
        return np.array([row[key] for row in self.predictions])

    def is_another_seed_of(self, other: "SavedRun") -> bool:
        alike = all(self.results[key] == other.results[key] for key in ("parameters", "steps"))
        seeds = self.results["seed"], other.results["seed"]
        return alike and self.settings == other.settings and seeds[0] != seeds[1]

    @functools.cached_property
    def numbered_rows(self) -> dict[tuple[int, ...], Record]:
        """A classifier's predictions, by what shows that a row is the same in two runs."""
        numbered = (line for line in self.predictions if line.get("row") and "rating" in line)
        return {(x["row"], x["true_rating"], x["review_words"]): x for x in numbered}

    def scored_on(self, predictions: list[Record]) -> "SavedRun":
        ratings = np.array([(line["true_rating"], line["rating"]) for line in predictions])
        test = self.results["test"] | metrics.scores(metrics.confusion_matrix(*ratings.T - 1))
        return dataclasses.replace(
            self, results=self.results | {"test": test}, predictions=predictions
        )


@dataclasses.dataclass(frozen=True)
class Entry:
    """A table's row: one model on one kind of summary, with a run for each seed."""

    name: str
    summaries: str
    runs: list[SavedRun]
    folder: str = ""  # Tells it from other experiments with the same model.

    @property
    def label(self) -> str:
        name = f"{self.name} ({self.folder})" if self.folder else self.name
        return name if self.summaries == "real" else f"{name}, generated"

    @functools.cached_property
    def correct(self) -> np.ndarray:
        """For each test review, the share of the seeds that rate it correctly."""
        return np.mean([run.column("rating") == run.column("true_rating") for run in self.runs], 0)

    def mean(self, score: str, split: str = "test") -> float:
        return float(np.mean([run.results[split][score] for run in self.runs]))


class Study:
    """The runs that share a test set."""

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
        found = [each for each in self.classifiers if each.summaries == summaries]
        return [each for name in names for each in found if each.name == name]


def load_studies(folders: Sequence[storage.Name]) -> list[Study]:
    by_test_set = collections.defaultdict(list)
    found = (run for name in folders for run in _run_folders(storage.locate(name), _SEARCH_DEPTH))
    for folder in {run.path: run for run in found}.values():
        try:
            if not (run := _read(folder)):
                continue
            facts = [run.column(key).tolist() for key in ("true_rating", "review_words")]
            facts.append(numbered(run.column("product").tolist()))  # As in an export.
            by_test_set[json.dumps(facts)].append(run)
        except (ValueError, KeyError, TypeError, AttributeError, FileNotFoundError) as error:
            raise UserError(
                f"The results, predictions or metrics in {folder.path} are damaged ({error!r}). "
                "Delete its results.json and train it again; a finished run is only scored."
            ) from error
    if not by_test_set:
        raise UserError(f"There is no finished run in {', '.join(map(str, folders))}.")
    every = [run for runs in by_test_set.values() for run in runs]
    return [Study(_with_wider_runs(runs, every)) for runs in by_test_set.values()]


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
    dev_log = [record for record in log if record["split"] == "dev"]
    return SavedRun(folder.path, results, predictions, dev_log, _settings(folder))


def _settings(folder: RunFolder) -> Record:
    if not folder.manifest.exists():  # The three files of results may have been copied alone.
        return {}
    manifest = folder.read_manifest()
    incidental = {"seed", "runtime.precision", *flatten(manifest.config, Mark.FREE)}
    own = {name: x for name, x in flatten(manifest.config).items() if name not in incidental}
    return own | manifest.data_digests


def _with_wider_runs(runs: list[SavedRun], others: Sequence[SavedRun]) -> list[SavedRun]:
    """`runs` share a test set. Any of the `others` that was tested on all its rows joins them."""
    rows = runs[0].numbered_rows
    wider = (run for run in others if rows and run.numbered_rows.keys() > rows.keys())
    return [*runs, *(run.scored_on([run.numbered_rows[row] for row in rows]) for run in wider)]


def _entries(runs: Sequence[SavedRun]) -> list[Entry]:
    """Runs share an entry if they differ in nothing but their seeds."""
    groups: dict[tuple[str, str], list[list[SavedRun]]] = collections.defaultdict(list)
    for run in runs:
        name = Entrant(run.results["model"], run.results["layers"]).name
        experiments = groups[name, run.results["summaries"]]
        for seeds in experiments:
            if all(run.is_another_seed_of(other) for other in seeds):
                seeds.append(run)
                break
        else:
            experiments.append([run])
    places = {name: place for place, name in enumerate(dict.fromkeys([*TABLE_3, *ENTRANTS]))}

    def place(key: tuple[str, str]) -> tuple[object, ...]:
        name, summaries = key
        return summaries != "real", name == REFERENCE, places.get(name, len(places)), name

    return [
        Entry(*key, sorted(seeds, key=lambda run: run.results["seed"]), folder)
        for key in sorted(groups, key=place)
        for seeds, folder in zip(groups[key], _short_names(groups[key]), strict=True)
    ]


def _short_names(experiments: Sequence[Sequence[SavedRun]]) -> list[str]:
    """As little of the end of each one's first folder as tells them apart."""
    paths = [seeds[0].path.parts for seeds in experiments]
    endings = (
        ["/".join(x[-depth:]) if depth else "" for x in paths] for depth in itertools.count()
    )
    return next(names for names in endings if len(set(names)) == len(names))
