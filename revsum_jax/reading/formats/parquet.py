"""Parquet, a batch of rows at a time."""

from collections.abc import Iterator
from typing import Any

from revsum_jax.errors import UserError
from revsum_jax.reading.formats.files import open_bytes
from revsum_jax.reading.formats.record import MAX_COLUMNS, Record, check_size, too_wide, unless_nan


def read(name: str) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    with open_bytes(name) as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            if len(table.schema_arrow) > MAX_COLUMNS:
                raise too_wide(name)
            rows = (row for batch in table.iter_batches(1024) for row in _rows(batch))
            for number, row in enumerate(rows, 1):
                yield check_size(name, Record(number, row))
        except (pyarrow.ArrowException, ValueError, OverflowError) as error:
            raise UserError(f"{name} is truncated, damaged or not Parquet: {error}") from error


def _rows(batch: Any) -> Iterator[dict[str, Any]]:
    import pyarrow

    # As text, since Python's own times hold no nanoseconds and no far years.
    columns = [x.cast("string") if pyarrow.types.is_timestamp(x.type) else x for x in batch.columns]
    for values in zip(*(column.to_pylist() for column in columns), strict=True):
        yield dict(zip(batch.schema.names, map(unless_nan, values), strict=True))
