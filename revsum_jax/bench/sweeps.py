"""The same race at several batch sizes, review lengths or device counts."""

import logging
from collections.abc import Sequence
from typing import Any

from revsum_jax.bench.race import Hardware, Rules, find_hardware, race
from revsum_jax.bench.workload import build_workload, with_review_length
from revsum_jax.config import Config
from revsum_jax.config.fields import with_overrides

logger = logging.getLogger(__name__)

_FIELDS = {"batch": "train.batch_size", "devices": "runtime.devices"}


def sweep(config: Config, rules: Rules, axis: str, values: Sequence[int] | None) -> dict[str, Any]:
    """A report per value. Every value is checked before the first is timed."""
    values = values or _default_values(axis, config)
    hardware: list[Hardware] = [
        find_hardware(with_overrides(config, {_FIELDS[axis]: value} if axis in _FIELDS else {}))
        for value in values
    ]
    workload, points = build_workload(config), []
    for value, found in zip(values, hardware, strict=True):
        logger.info("Sweeping %s: %d", axis, value)
        reviews = with_review_length(workload, value) if axis == "length" else workload
        points.append({"value": value} | race(found, reviews, rules))
    return {"sweep": axis, "points": points}


def _default_values(axis: str, config: Config) -> Sequence[int]:
    if axis != "devices":
        return (32, 64, 128, 256)
    most = find_hardware(config).config.runtime.devices or 1
    return [count for count in range(1, most + 1) if most % count == 0]
