"""What an export leaves out of a run's files, so that it is safe to publish."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from revsum_jax.config import ClusterConfig, DataConfig
from revsum_jax.config.fields import Mark, flatten, with_overrides
from revsum_jax.pretrained.files import FOLDER_REVISION
from revsum_jax.pretrained.star_models import checkpoint_named
from revsum_jax.runs.folder import Manifest

MARK = "withheld"  # In place of a value, where it matters that there was one.

_CHECKPOINTS = ("model.pretrained", "model.embeddings_from")
_FOR_REPORTS = (
    *("rating", "expected_rating", "probabilities", "rouge_1", "rouge_2", "rouge_l"),
    *("row", "fold", "true_rating", "review_words", "summary_states_rating"),
)


def from_manifest(manifest: Manifest) -> Manifest:
    """Without paths and addresses. A Hugging Face model's name stays, for its licence."""
    settings = flatten(manifest.config)

    def is_folder(model: str) -> bool:
        """A relative path looks like a model's name, and may not exist from here."""
        if model in manifest.revisions:
            return manifest.revisions[model].startswith(FOLDER_REVISION)
        return Path(model).exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model)

    places = flatten(manifest.config, Mark.PRIVATE)
    private = [name for name, place in places.items() if place not in (None, "glove.840B.300d")]
    private += [name for name in _CHECKPOINTS if settings[name] and is_folder(settings[name])]
    if (start := checkpoint_named(settings["train.start_from"] or "")) and not is_folder(start):
        private.remove("train.start_from")
    revisions = {MARK if is_folder(name) else name: x for name, x in manifest.revisions.items()}
    changes = dict.fromkeys(private, MARK) | {"data.snap_url": DataConfig.snap_url}
    config = dataclasses.replace(with_overrides(manifest.config, changes), cluster=ClusterConfig())
    return dataclasses.replace(manifest, config=config, revisions=revisions)


def from_results(results: dict[str, Any], data: DataConfig) -> dict[str, Any]:
    """Without the name of a user's file, and the summaries written for held-out reviews."""
    scores = {
        name: {key: value for key, value in each.items() if key != "commonest"}
        for name, each in results.items()
        if isinstance(each, dict)
    }
    return results | scores | ({"data": MARK} if data.path else {})


def from_predictions(lines: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """What a report needs: no text, and numbers for the products. It takes no decision function."""
    lines = [line for line in lines if "product" in line]
    products = numbered([line["product"] for line in lines])
    return [
        {key: line[key] for key in _FOR_REPORTS if key in line} | {"product": product}
        for line, product in zip(lines, products, strict=True)
    ]


def numbered(products: Sequence[str]) -> list[str]:
    """Each id replaced by its place among them. A review without one stays so."""
    numbers = {name: str(n) for n, name in enumerate(dict.fromkeys(products), 1) if name}
    return [numbers.get(name, "") for name in products]
