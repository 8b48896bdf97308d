"""Reviews that a Python caller holds in lists, arrays or a DataFrame."""

import contextlib
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from revsum_jax.errors import UserError
from revsum_jax.reading.formats.record import unless_nan
from revsum_jax.system.cache import cache_key


def as_column(values: Iterable[Any], name: str) -> list[Any]:
    """Plain Python values, with None for NaN and pandas' other marks of a missing one."""
    if isinstance(values, str):
        raise UserError(f"{name} must be a list of texts, not one text.")
    if is_table(values) or not isinstance(values, Iterable):  # A table would give its headings.
        raise UserError(f"{name} must be a list or one column, not a {type(values).__name__}.")
    return [x if isinstance(x, str | None) else _plain(x) for x in values]


def is_table(value: object) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "columns")


def columns_of(table: Any) -> dict[str, Iterable[Any]]:
    """Of a dict of columns, or of a pandas, Polars or Arrow table."""
    names = table if isinstance(table, Mapping) else getattr(table, "column_names", table.columns)
    return {str(name): table[name] for name in names}


@contextlib.contextmanager
def as_file(columns: Mapping[str, Iterable[Any]]) -> Iterator[str]:
    """A temporary file of the columns, so that they are read by the rules for any other."""
    values = {name: as_column(column, name) for name, column in columns.items()}
    if len({len(column) for column in values.values()}) > 1:
        sizes = ", ".join(f"{len(column):,} for {name}" for name, column in values.items())
        raise UserError(f"The columns must be equally long, and have these rows: {sizes}.")
    rows = (dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True))
    with tempfile.TemporaryDirectory() as folder:
        content = "".join(json.dumps(row, default=str) + "\n" for row in rows)
        path = Path(folder, f"reviews-{cache_key(content)[:8]}.jsonl")  # It names the run.
        path.write_text(content)
        try:
            yield str(path)
        except UserError as error:
            raise UserError(str(error).replace(str(path), "the data")) from error


def _plain(value: Any) -> Any:
    import pyarrow

    with contextlib.suppress(pyarrow.ArrowException, OverflowError):  # Its user will refuse it.
        return unless_nan(pyarrow.scalar(value, from_pandas=True).as_py())
    return value
