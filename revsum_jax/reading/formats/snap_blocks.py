"""SNAP's 2013 text format: a "review/score: 5.0" line for each field, in blocks."""

import re
from collections.abc import Iterator, Sequence

from revsum_jax.reading.formats.record import MAX_ROW_CHARACTERS, Record, too_long

_FIELD = re.compile(r"((?:product|review|beer|wine)/\w+):[ \t]?(.*)", re.DOTALL)


def recognises(head: Sequence[str]) -> bool:
    return sum(bool(_FIELD.match(line)) for line in head) >= 2


def read(name: str, lines: Iterator[str]) -> Iterator[Record]:
    """A block ends where a field comes again, or comes after a blank line.

    Any other line carries on the field above it: the Fine Food file breaks some names so.
    """
    record, field, size, after_blank = Record(1, {}), "", 0, False
    for number, line in enumerate(lines, 1):
        if match := _FIELD.match(line):
            field = match[1]
            if after_blank or field in record.fields or not record.fields:
                if record.fields:
                    yield record
                record, size = Record(number, {}), 0
            record.fields[field] = match[2].rstrip("\r\n")
        elif field and line.strip():
            record.fields[field] += "\n" + line.rstrip("\r\n")
        after_blank, size = not line.strip(), size + len(line)
        if size >= MAX_ROW_CHARACTERS:
            raise too_long(name, record.line)
    if record.fields:
        yield record
