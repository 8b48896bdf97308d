"""Reads, checks and replaces the fields of nested dataclasses by dotted name."""

import dataclasses
import difflib
import math
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar

from revsum_jax.errors import UserError

Section = TypeVar("Section")


@dataclasses.dataclass(frozen=True)
class Rule:
    """A condition on a field's value, attached with `Annotated`."""

    description: str
    holds: Callable[[Any], bool]


Positive = Rule("above 0", lambda value: value > 0)
NonNegative = Rule("0 or more", lambda value: value >= 0)
Fraction = Rule("at least 0 and below 1", lambda value: 0 <= value < 1)
Share = Rule("from 0 to 1", lambda value: 0 <= value <= 1)

_TYPE_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def flatten(section: object) -> dict[str, Any]:
    """Every value by its dotted name."""
    return {name: value for name, _, value in _leaves(section)}


def check_fields(section: object) -> None:
    """Raises UserError at the first value that its annotation doesn't allow."""
    for name, annotation, value in _leaves(section):
        if not _allows(annotation, value):
            raise UserError(f"{name} must be {_describe(annotation)}, not {value!r}.")


def with_overrides(section: Section, overrides: Mapping[str, Any]) -> Section:
    """A copy with values replaced by dotted name. Text is parsed to the field's type."""
    annotations = {name: annotation for name, annotation, _ in _leaves(section)}
    values = {}
    for name, value in overrides.items():
        if name not in annotations:
            raise UserError(f"Unknown config field {name}. {_suggestion(name, list(annotations))}")
        values[name] = _convert(annotations[name], value)
    return _replace(section, values)


def _leaves(section: Any, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    for field in dataclasses.fields(section):
        name, value = prefix + field.name, getattr(section, field.name)
        if dataclasses.is_dataclass(field.type) and type(value) is field.type:
            yield from _leaves(value, name + ".")
        else:
            yield name, field.type, value


def _replace(section: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    changes = {}
    for field in dataclasses.fields(section):
        name = prefix + field.name
        if dataclasses.is_dataclass(field.type):
            changes[field.name] = _replace(getattr(section, field.name), values, name + ".")
        elif name in values:
            changes[field.name] = values[name]
    return dataclasses.replace(section, **changes)


def _suggestion(name: str, known: list[str]) -> str:
    same_leaf = [field for field in known if field.split(".")[-1] == name.split(".")[-1]]
    nearest = same_leaf or difflib.get_close_matches(name, known, n=1, cutoff=0)
    return f"Did you mean {nearest[0]}?"


def _is_optional(annotation: Any) -> bool:
    return typing.get_origin(annotation) in (typing.Union, types.UnionType)


def _allows(annotation: Any, value: Any) -> bool:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if _is_optional(annotation):
        return value is None or any(_allows(each, value) for each in arguments[:-1])
    if origin is Annotated:
        return _allows(arguments[0], value) and arguments[1].holds(value)
    if origin is Literal:
        return value in arguments
    if origin is tuple:
        return isinstance(value, tuple) and all(_allows(arguments[0], item) for item in value)
    if annotation is float:
        return type(value) in (int, float) and math.isfinite(value)
    return type(value) is annotation and value != ""


def _describe(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if _is_optional(annotation):
        return f"{_describe(arguments[0])}, or none"
    if origin is Annotated:
        return f"{_describe(arguments[0])} {arguments[1].description}"
    if origin is Literal:
        return "one of " + ", ".join(arguments)
    if origin is tuple:
        return f"a comma-separated tuple, each {_describe(arguments[0])}"
    return _TYPE_NAMES.get(annotation, f"a {annotation.__name__}")


def _convert(annotation: Any, value: Any) -> Any:
    """Leaves what it can't convert as it is, for `check_fields` to report."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(value, list):  # JSON has no tuples.
        return tuple(value)
    if not isinstance(value, str):
        return value
    if _is_optional(annotation):
        return None if value.lower() == "none" else _convert(arguments[0], value)
    if origin is Annotated:
        return _convert(arguments[0], value)
    if origin is tuple:
        items = value.strip("()[]").replace(",", " ").split()
        return tuple(_convert(arguments[0], item) for item in items)
    if annotation is bool:
        return {"true": True, "false": False}.get(value.lower(), value)
    try:
        return annotation(value) if annotation in (int, float) else value
    except ValueError:
        return value
