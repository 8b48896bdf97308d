"""Any TensorFlow Datasets dataset, as "tfds:NAME" or "tfds:NAME@SPLIT"."""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from typing import Any

from revsum_jax.errors import UserError
from revsum_jax.reading.formats.record import Record, check_size, unless_nan

_PREFIX = "tfds:"


def is_dataset(name: str) -> bool:
    return name.startswith(_PREFIX)


def identity(name: str) -> object:
    info = _prepared(name).info
    return [name, info.full_name, {each: info.splits[each].num_examples for each in info.splits}]


def read(name: str) -> Iterator[Record]:
    """Without a split, all of them in turn."""
    builder = _prepared(name)
    import tensorflow_datasets as tfds

    in_stored_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    split = name.partition("@")[2] or "+".join(builder.info.splits)
    try:
        dataset = builder.as_dataset(split=split, read_config=in_stored_order)
    except (ValueError, KeyError, AssertionError) as error:
        raise UserError(f"{name}: {error}") from error
    for number, example in enumerate(dataset.as_numpy_iterator(), 1):
        fields = {key: unless_nan(value) for key, value in _leaves(example)}
        yield check_size(name, Record(number, fields))


def _leaves(example: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """amazon_us_reviews, for one, nests its columns under "data"."""
    for key, value in example.items():
        if isinstance(value, dict):
            yield from _leaves(value)
        else:
            yield key, value.tolist() if hasattr(value, "tolist") else value


def _prepared(name: str) -> Any:
    """Downloads the dataset to TFDS's own folder, unless it is there."""
    if not importlib.util.find_spec("tensorflow"):
        raise UserError(f"Reading {name} needs TensorFlow, which isn't installed.")
    import revsum_jax.system.tensorflow  # noqa: F401, I001  First: it keeps TensorFlow to the CPU.
    import tensorflow_datasets as tfds

    try:
        with contextlib.redirect_stdout(sys.stderr):
            builder = tfds.builder(name.removeprefix(_PREFIX).partition("@")[0])
            config = tfds.download.DownloadConfig(try_download_gcs=False)
            builder.download_and_prepare(download_config=config)
    except Exception as error:  # A builder is anyone's code, and raises what it likes.
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"TFDS can't provide {name}: {reason}") from error
    return builder
