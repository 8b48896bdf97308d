"""What every format yields, and the limits on it."""

from typing import Any, NamedTuple

from revsum_jax.errors import UserError

# Amazon's longest reviews have about 32,000 characters, and its rows nest three deep.
MAX_ROW_CHARACTERS = 1_000_000
MAX_NESTING = 100
MAX_COLUMNS = 2000
BLANK = "blank"  # The problem of an empty row within a table. Only an answer's order needs it.


class Record(NamedTuple):
    line: int  # Where it starts. In a format without lines, its place among the rows.
    fields: dict[str, Any]
    problem: str | None = None  # Why it couldn't be parsed.
    is_json: bool = False  # If so, each row has names of its own.


def too_long(name: str, line: int) -> UserError:
    return UserError(
        f"{name}, line {line}: a row is over the limit of {MAX_ROW_CHARACTERS:,} characters."
    )


def too_wide(name: str) -> UserError:
    return UserError(
        f"{name} is over the limit of {MAX_COLUMNS:,} columns. Keep those that matter."
    )


def check_size(name: str, record: Record) -> Record:
    if len(record.fields) > MAX_COLUMNS:
        raise too_wide(name)
    if sum(len(x) for x in record.fields.values() if type(x) is str) > MAX_ROW_CHARACTERS:
        raise too_long(name, record.line)
    return record


def unless_nan(value: Any) -> Any:
    """NaN is how a column of numbers spells a missing value."""
    return None if value != value else value
