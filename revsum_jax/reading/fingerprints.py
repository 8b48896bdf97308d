"""One-way fingerprints of reviews, which tell a copy from a new text."""

import dataclasses
import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np

from revsum_jax.reading.records import Review
from revsum_jax.reading.text import UNSPACED_WORD

STOCK_PHRASE = 0  # In place of a fingerprint. It matches nothing, not even itself.
_STOCK_WORDS = 4  # Strangers write the same text of so few words, and seldom a longer one.
_WORD = re.compile(rf"{UNSPACED_WORD}|[\w'\u2019]+")


def fingerprint(review: Review) -> int:
    """Of the text, whatever its case and spacing. A stock phrase goes by a longer summary."""
    if _is_long(review.review):
        return _hashed(review.review)
    if _is_long(review.summary):
        return _hashed(f"{review.review}\0{review.summary}")
    return STOCK_PHRASE


def group_fingerprint(name: str) -> int:
    """Of a business's or a product's id."""
    return _hashed("\0\0" + name.encode(errors="replace").hex())


class Repeats:
    """Tells which reviews of a stream came before, and counts them."""

    def __init__(self) -> None:
        self.count, self._met = 0, set[int]()

    def is_new(self, review: Review) -> bool:
        own = fingerprint(review)
        repeated = own != STOCK_PHRASE and own in self._met
        self._met.add(own)
        self.count += repeated
        return not repeated


@dataclasses.dataclass(frozen=True, eq=False)
class Learned:
    """The fingerprints of all that a model and its ancestors were trained on."""

    values: np.ndarray  # uint64, sorted and distinct.
    complete: bool = True  # A run of format 1 kept none, so nor are its descendants' complete.

    @classmethod
    def of(cls, fingerprints: Iterable[int] | np.ndarray, *, complete: bool = True) -> "Learned":
        values = np.unique(np.fromiter(fingerprints, np.uint64))
        return cls(values[values != STOCK_PHRASE], complete)

    @classmethod
    def of_groups(cls, splits: Mapping[str, str], *, complete: bool = True) -> "Learned":
        """The groups that train or calibrate a decision function, from each id's split."""
        names = (name for name, split in splits.items() if split != "test")
        return cls.of(map(group_fingerprint, names), complete=complete)

    def __or__(self, other: "Learned") -> "Learned":
        return Learned(np.union1d(self.values, other.values), self.complete and other.complete)

    def __contains__(self, value: int) -> bool:
        place = self.values.searchsorted(np.uint64(value))
        return bool(place < len(self.values) and self.values[place] == np.uint64(value))

    def note(self, already_seen: int) -> dict[str, int]:
        """What a score says of the reviews that were left out of it."""
        return {"already_seen": already_seen} | ({} if self.complete else {"unchecked": True})


def _is_long(text: str) -> bool:
    return len(_WORD.findall(text[:100])) > _STOCK_WORDS or len(text) > 100


def _hashed(text: str) -> int:
    letters = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    return int.from_bytes(hashlib.blake2b(letters.encode(), digest_size=8).digest())
