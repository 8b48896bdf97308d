"""Trains many models on one corpus, a run folder each. Run again, it goes on where it stopped."""

import functools
import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax

from revsum_jax.config import Config
from revsum_jax.config.fields import with_overrides
from revsum_jax.errors import UserError
from revsum_jax.parallel import cluster
from revsum_jax.runs.folder import RunFolder
from revsum_jax.study.design import ENTRANTS, SUMMARIZER, TABLE_4, Entrant
from revsum_jax.system import storage
from revsum_jax.system.storage import Name
from revsum_jax.tasks.registry import BUILT_IN, MODELS, registered
from revsum_jax.training.experiment import run_experiment
from revsum_jax.training.inputs import source_for
from revsum_jax.training.resume import reopen_run, with_inherited_reading

logger = logging.getLogger(__name__)

_SHARE_WITHOUT_COVERAGE = 0.75


class Selection(NamedTuple):
    """What is left empty takes the whole study's."""

    models: Sequence[str] = ()
    seeds: Sequence[int] = ()
    summaries: Sequence[str] = ()  # "real", "generated" or both.
    summarizer: str | None = None  # A run to use in place of training one.


class PlannedRun(NamedTuple):
    workdir: str
    config: Config


def plan_sweep(config: Config, workdir: Name, selection: Selection) -> list[PlannedRun]:
    """Real summaries first, then the summarizer, then the runs that read what it writes."""
    own = [name for name in MODELS if name not in BUILT_IN and "rate" in MODELS[name].task.uses]
    if unknown := [name for name in selection.models if name not in (*ENTRANTS, *own)]:
        raise UserError(f"--models takes {', '.join([*ENTRANTS, *own])}; not {unknown[0]!r}.")
    if config.data.summarizer:
        raise UserError("A sweep takes its summarizer from --summarizer, not data.summarizer.")
    kinds = selection.summaries or ["real", "generated"]
    if selection.models and not (selection.summaries or selection.summarizer):
        kinds = ["real"]
    root = storage.locate(workdir)

    def planned(name: str, seed: int, summarizer: str | None = None) -> PlannedRun:
        folder = root / f"{name}{'-generated' if summarizer else ''}-seed{seed}"
        settings = _settings(config, name) | {"seed": seed, "data.summarizer": summarizer}
        return PlannedRun(str(folder), with_overrides(config, settings))

    seeds, runs = selection.seeds or [config.seed], []
    if "real" in kinds:
        names = selection.models or [name for name in ENTRANTS if name != SUMMARIZER]
        runs += [planned(name, seed) for seed in seeds for name in names]
    if "generated" in kinds:
        summarizer = selection.summarizer
        if not summarizer:
            runs.append(planned(SUMMARIZER, config.seed))
            summarizer = runs[-1].workdir
        names = [name for name in selection.models or TABLE_4 if name != SUMMARIZER]
        runs += [planned(name, seed, summarizer) for seed in seeds for name in names]
    return list(dict.fromkeys(runs))


def run_sweep(runs: Sequence[PlannedRun]) -> Iterator[dict[str, Any]]:
    """Each run's `results.json`, with its folder as "run" and whether it was "skipped"."""
    for number, (workdir, config) in enumerate(runs, 1):
        finished = cluster.ask_leader(functools.partial(_finished, config, workdir))
        status = "is finished" if finished else "is next"
        logger.info("Run %d of %d, %s, %s.", number, len(runs), workdir, status)
        results = finished or run_experiment(config, workdir)
        jax.clear_caches()  # No later run can use this model's compiled programs.
        yield {"run": workdir, "skipped": bool(finished), **results}


def _settings(config: Config, name: str) -> dict[str, Any]:
    model, layers = ENTRANTS.get(name, Entrant(name))
    settings: dict[str, Any] = {"model.name": model, "model.layers": layers or config.model.layers}
    if "data.vectors" not in registered(model).options:
        settings["data.vectors"] = None
    if model == SUMMARIZER and not (config.model.coverage_after_epochs or config.train.max_steps):
        settings["model.coverage_after_epochs"] = _SHARE_WITHOUT_COVERAGE * config.train.epochs
    return settings


def _finished(config: Config, workdir: str) -> dict[str, Any] | None:
    """The results, if the folder has done just what is asked. Other settings are refused."""
    folder = RunFolder(workdir)
    if not (folder.results.exists() and folder.predictions.exists()):
        return None
    if not folder.fingerprints.exists():  # It is of format 1, and has to be scored again.
        return None
    config = with_inherited_reading(config, folder)
    reopen_run(config, source_for(config), folder)
    done, asked = folder.read_manifest().config.train, config.train
    same_length = (done.epochs, done.max_steps) == (asked.epochs, asked.max_steps)
    return json.loads(folder.results.read_bytes()) if same_length else None
