"""From what a command or a Python caller was given to a job's reviews, config and folder."""

import contextlib
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

from revsum_jax.config import Config, DataConfig, load_config
from revsum_jax.config.fields import with_overrides
from revsum_jax.errors import UserError
from revsum_jax.reading.in_memory import as_file, columns_of, is_table
from revsum_jax.system.storage import STANDARD_INPUT, Name

Column = Iterable[Any] | None

_EXTENSIONS = re.compile(r"(\.[a-z]+)?(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)


def default_workdir(file: str | None, config: Name | Config | None, *, fast: bool = False) -> Path:
    """Only a file's name is made plain, since it may be a glob."""
    words = re.findall(r"[\w.-]+", _EXTENSIONS.sub("", PurePath(file or "").name))
    stems = ["_".join(words).strip(".")]
    stems += [PurePath(config).stem] if isinstance(config, str | os.PathLike) else []
    return Path("runs", ("_".join(filter(None, stems)) or "reviews") + "_fast" * fast)


def naming_runs(start_from: Name | None, teachers: Iterable[Name]) -> dict[str, Any]:
    """The overrides that --start-from and --teacher stand for."""
    runs = tuple(os.fspath(run) for run in teachers)
    given = {"teacher.run": runs[0] if len(runs) == 1 else runs} if runs else {}
    return given | ({} if start_from is None else {"train.start_from": os.fspath(start_from)})


def settle_config(
    file: str | None,
    config: Name | Config | None,
    overrides: Mapping[str, Any],
    workdir: Name,
    *,
    fast: bool = False,
) -> Config:
    """The `config` on the `file`, or without a config, the recipe for that file."""
    if file == STANDARD_INPUT:
        raise UserError("Training reads its reviews several times, so it needs a file.")
    if file and "data.path" in overrides:
        raise UserError("FILE and data.path both name the reviews. Give one of them.")
    if fast and (config is not None or not file):
        raise UserError("--fast takes a FILE of reviews, and no --config.")
    if config is None:
        if not file:
            raise UserError("Name a FILE of reviews to train on, or a --config.")
        from revsum_jax.training.fast_recipe import fast_config
        from revsum_jax.training.recipe import config_for_file

        return (fast_config if fast else config_for_file)(file, overrides, workdir)
    settings = dict(overrides) | ({"data.path": file} if file else {})
    if isinstance(config, Config):
        return with_overrides(config, settings)
    return load_config(config, settings)


def reading_options(settings: Mapping[str, Any], run: Name | None = None) -> DataConfig:
    """With the columns that `run` remembers."""
    if run:
        from revsum_jax.runs.hub import open_run

        settings = {**settings, "data.known_columns": open_run(run).read_manifest().columns}
    return with_overrides(Config(), settings).data


@contextlib.contextmanager
def file_of(reviews: Any, ratings: Column, summaries: Column) -> Iterator[str | None]:
    """A path as it is, and for columns or a table, a file that lasts as long as this context."""
    is_path = isinstance(reviews, str | os.PathLike | None)
    alone = ratings is None and summaries is None
    if not (alone if is_path or is_table(reviews) else ratings is not None):
        raise UserError("Give a path or a table alone, or a column of reviews with their ratings.")
    if is_path:
        yield reviews and os.fspath(reviews)
        return
    given = {"review": reviews, "rating": ratings, "summary": summaries}
    columns = {name: column for name, column in given.items() if column is not None}
    with as_file(columns_of(reviews) if is_table(reviews) else columns) as path:
        yield path


@contextlib.contextmanager
def logging_progress() -> Iterator[None]:
    """Shows what the commands show, unless the caller has set up logging."""
    logger, handler = logging.getLogger("revsum_jax"), logging.StreamHandler()
    level = logger.level
    if not logger.hasHandlers():
        logger.addHandler(handler)
        logger.setLevel(level or logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
