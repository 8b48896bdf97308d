"""Parquet, a batch of rows at a time."""

from collections.abc import Iterator

from revsum_jax.data.formats.files import open_bytes
from revsum_jax.data.formats.record import Record, as_text, check_size
from revsum_jax.errors import UserError


def read(name: str, encoding: str) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    with open_bytes(name) as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            rows = (row for batch in table.iter_batches(1024) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                fields = {key: as_text(value, encoding, name) for key, value in row.items()}
                yield check_size(name, Record(number, fields))
        except pyarrow.ArrowException as error:
            raise UserError(f"{name} is truncated, damaged or not Parquet: {error}") from error
