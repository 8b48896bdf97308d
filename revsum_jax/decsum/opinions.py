"""Which side each sentence takes, and which other reviews say the like."""

import importlib.resources
import tomllib
from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from revsum_jax.decsum.document import Document, TextFunction, in_one_call
from revsum_jax.reading.fingerprints import Repeats
from revsum_jax.reading.records import Review

STANCES = ("against", "neither", "for")
_AGAINST, _FOR = 0, 2
# Cosine similarities. Sentences about one product are near for that alone, so unless they are very
# near, they must also be near once the product's mean is taken away.
_NEAR, _VERY_NEAR, _NEAR_APART_FROM_THE_MEAN = 0.55, 0.8, 0.4
_PRIOR_SENTENCES = 20  # The mean of a few sentences is mostly themselves, so it is shrunk.
_ROWS_AT_ONCE = 128  # Of similarities, since a product may have 100,000 sentences.


class Opinions:
    """A small model's score of one sentence is often wrong, so its vector is asked as well."""

    def __init__(
        self, document: Document, vectors: np.ndarray, chances: np.ndarray, neutral: float
    ) -> None:
        """`chances` is float[sentences, stances], by the vectors alone."""
        self.document, self.vectors = document, vectors
        lean = (document.scores - neutral) / document.spread
        self.stances = (np.log(chances) + np.outer(lean, [-0.5, 0, 0.5])).argmax(axis=1)
        # By the decision function, unless it has no view.
        is_for = np.where(lean, lean > 0, chances[:, _FOR] >= chances[:, _AGAINST])
        self.sides = np.where(is_for, _FOR, _AGAINST)
        # A complaint is more surely one in an unhappy review, and likewise praise.
        setting = np.repeat(document.review_scores, [len(x) for x in document.reviews if x])
        agreement = np.tanh(np.where(is_for, 1, -1) * (setting - neutral) / document.spread)
        self.clarity = chances[np.arange(len(lean)), self.sides] * (1 + 0.3 * agreement)
        self._mean = vectors.sum(axis=0) / (len(vectors) + _PRIOR_SENTENCES)
        repeats = Repeats()
        is_new = [repeats.is_new(Review(" ".join(review), "")) for review in document.reviews]
        self._counts = np.array(is_new, bool)[document.sources]

    def alike(self, indices: Sequence[int]) -> list[np.ndarray]:
        """For each sentence, the most similar one of every other review that says the like.

        The nearest come first. A review that repeats an earlier one has no say.
        """
        sources, found = self.document.sources, []
        for start in range(0, len(indices), _ROWS_AT_ONCE):
            asked = list(indices[start : start + _ROWS_AT_ONCE])
            for index, similarity in zip(asked, self.vectors[asked] @ self.vectors.T, strict=True):
                agrees = (similarity >= _NEAR) & (self.stances == self.stances[index])
                agrees &= self.sides == self.sides[index]
                others = np.flatnonzero(agrees & self._counts & (sources != sources[index]))
                near = self._centred(others) @ self._centred(index) >= _NEAR_APART_FROM_THE_MEAN
                others = others[near | (similarity[others] >= _VERY_NEAR)]
                others = others[np.argsort(-similarity[others], kind="stable")]
                found.append(others[np.sort(np.unique(sources[others], return_index=True)[1])])
        return found

    def support(self, indices: Sequence[int]) -> np.ndarray:
        """How many reviews say each sentence or the like, its own among them."""
        return np.array([1 + len(others) for others in self.alike(indices)], int)

    def _centred(self, indices: np.ndarray | int) -> np.ndarray:
        apart = self.vectors[indices] - self._mean
        return apart / np.linalg.norm(apart, axis=-1, keepdims=True).clip(1e-9)


class OpinionReader:
    def __init__(self, vectors: TextFunction, neutral: float | None) -> None:
        """Without a `neutral` score, the middle of each document's range stands for it."""
        self._vectors, self._neutral = vectors, neutral
        file = importlib.resources.files("revsum_jax.decsum") / "stances.toml"
        examples = tomllib.loads(file.read_text(encoding="utf-8"))
        labels = [label for label, name in enumerate(STANCES) for _ in examples[name]]
        inputs = vectors([sentence for name in STANCES for sentence in examples[name]])
        self._classifier = LogisticRegression(C=30, max_iter=1000).fit(inputs, labels)

    def __call__(self, documents: Sequence[Document]) -> list[Opinions]:
        vectors = in_one_call(self._vectors, [document.sentences for document in documents])
        return list(map(self._read, documents, vectors))

    def _read(self, document: Document, vectors: np.ndarray) -> Opinions:
        if not document.sentences:
            return Opinions(document, vectors, np.ones((0, len(STANCES))), 0)
        middle = float(document.scores.min() + document.scores.max()) / 2
        neutral = middle if self._neutral is None else self._neutral
        return Opinions(document, vectors, self._classifier.predict_proba(vectors), neutral)
