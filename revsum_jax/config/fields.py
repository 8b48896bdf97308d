"""Reads, checks and replaces the fields of nested dataclasses by dotted name."""

import dataclasses
import difflib
import enum
import functools
import re
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, TypeVar

import pydantic

from revsum_jax.errors import UserError

Section = TypeVar("Section")


class Mark(enum.Enum):
    """What a field's `Annotated` type can say of it. A section's marks hold for its fields."""

    FREE = "It may change when a run resumes."
    STRUCTURAL = "It decides what the weights mean, so it must match for --start-from."
    SHARED = "A teacher takes it from its student."
    PRIVATE = "An export withholds it."
    NEVER_IGNORED = "Setting it is an error for a model that doesn't read it."


def rule(description: str, holds: Callable[[Any], object]) -> pydantic.AfterValidator:
    def check(value: Any) -> Any:
        if not holds(value):
            raise ValueError(f"Input should be {description}")
        return value

    return pydantic.AfterValidator(check)


def flatten(section: object, mark: Mark | None = None) -> dict[str, Any]:
    """Every value by its dotted name, or only those with the `mark`."""
    leaves = _leaves(section)
    return {name: value for name, _, marks, value in leaves if mark is None or mark in marks}


def check_fields(section: object) -> None:
    """Raises UserError at the first value that its annotation doesn't allow."""
    for name, annotation, _, value in _leaves(section):
        _validated(name, annotation, value, strict=True)


def with_overrides(section: Section, overrides: Mapping[str, Any]) -> Section:
    """A copy with values replaced by dotted name. Text is parsed to the field's type."""
    annotations = {name: annotation for name, annotation, *_ in _leaves(section)}
    for name in overrides.keys() - annotations.keys():
        same_leaf = [x for x in annotations if x.split(".")[-1] == name.split(".")[-1]]
        [nearest, *_] = same_leaf or difflib.get_close_matches(name, annotations, cutoff=0)
        raise UserError(f"Unknown config field {name}. Did you mean {nearest}?")
    return _replace(section, {x: _parsed(x, annotations[x], overrides[x]) for x in overrides})


def _leaves(
    section: Any, prefix: str = "", inherited: tuple[Any, ...] = ()
) -> Iterator[tuple[str, Any, tuple[Any, ...], Any]]:
    for field in dataclasses.fields(section):
        name, value = prefix + field.name, getattr(section, field.name)
        marks = inherited + getattr(field.type, "__metadata__", ())
        if dataclasses.is_dataclass(value) and type(value) is _bare(field.type):
            yield from _leaves(value, name + ".", marks)
        else:
            yield name, field.type, marks, value


def _replace(section: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    changes = {}
    for name, value in vars(section).items():
        if dataclasses.is_dataclass(value):
            changes[name] = _replace(value, values, f"{prefix}{name}.")
        else:
            changes[name] = values.get(prefix + name, value)
    return dataclasses.replace(section, **changes)


def _parsed(name: str, annotation: Any, value: Any) -> Any:
    if not isinstance(value, str):
        value = tuple(value) if isinstance(value, list) else value  # JSON has no tuples.
        return _validated(name, annotation, value, strict=True)
    if value.lower() == "none" and type(None) in typing.get_args(_bare(annotation)):
        return None
    if typing.get_origin(_bare(annotation)) is tuple:
        value = value.strip("()[]").replace(",", " ").split()
    return _validated(name, annotation, value, strict=False)


def _validated(name: str, annotation: Any, value: Any, *, strict: bool) -> Any:
    if dataclasses.is_dataclass(_bare(annotation)):  # `_leaves` found something else there.
        raise UserError(f"{name} must be a {_bare(annotation).__name__}, not {value!r}.")
    # pydantic's own check of a length refuses a file name that isn't UTF-8.
    parts = value if isinstance(value, tuple) else (value,)
    if any(isinstance(part, str) and not part for part in parts):
        raise UserError(f"{name} must not be empty.")
    try:
        return _adapter(annotation).validate_python(value, strict=strict)
    except pydantic.ValidationError as error:
        demand = re.sub(r"^.*? should|, unable .*", "", error.errors()[0]["msg"])
        raise UserError(f"{name} must{demand}, not {value!r}.") from None


@functools.cache
def _adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(annotation, config={"allow_inf_nan": False})


def _bare(annotation: Any) -> Any:
    return annotation.__origin__ if typing.get_origin(annotation) is Annotated else annotation
