"""Checkpoints that rate text from one to five stars, and the `hub:` names for them."""

import os
import re

from revsum_jax.batch import STARS
from revsum_jax.errors import UserError
from revsum_jax.pretrained.files import model_json

PREFIX = "hub:"
DEFAULT = f"{PREFIX}stars"
DEFAULT_CHECKPOINT = "nlptown/bert-base-multilingual-uncased-sentiment"
_SENTIMENTS = ("very negative", "negative", "neutral", "positive", "very positive")


def checkpoint_named(run: str | os.PathLike[str]) -> str | None:
    """The Hugging Face name or the folder that a run's name stands for, if it is a `hub:` one."""
    if not (isinstance(run, str) and run.startswith(PREFIX)):
        return None
    if run == PREFIX:
        raise UserError(f"{PREFIX} needs a name after it, as in {DEFAULT} or {PREFIX}OWNER/NAME.")
    return DEFAULT_CHECKPOINT if run == DEFAULT else run.removeprefix(PREFIX)


def outputs_by_stars(model: str) -> list[int]:
    """The classifier's output for one star, for two, and so on, going by its labels."""
    labels = model_json(model, "config.json").get("id2label") or {}
    places = {int(output): _place(str(label)) for output, label in labels.items()}
    if sorted(places.values()) not in (list(range(STARS)), list(range(1, STARS + 1))):
        found = f"the labels {', '.join(map(str, list(labels.values())[:10]))}" if labels else None
        raise UserError(f"{model} is not a five-star classifier: it has {found or 'no labels'}.")
    return sorted(places, key=places.__getitem__)


def _place(label: str) -> int:
    """From "2 stars", "LABEL_1" or "Negative". Any other label gives -1."""
    words = " ".join(re.findall(r"[a-z]+", label.casefold()))
    if number := re.search(r"\d+", label):
        return int(number[0])
    return _SENTIMENTS.index(words) if words in _SENTIMENTS else -1
