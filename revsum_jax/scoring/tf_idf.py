"""The baseline that any model should beat: word counts and a logistic regression."""

import warnings
from collections.abc import Sequence

import numpy as np

from revsum_jax.reading.records import Review


def tf_idf_ratings(training: Sequence[Review], tested: Sequence[Review]) -> np.ndarray:
    """The stars that it gives the `tested` reviews."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    def texts(reviews: Sequence[Review]) -> list[str]:
        return [f"{each.summary} {each.review}" for each in reviews]

    ratings = [each.rating for each in training]
    if len(set(ratings)) == 1:
        return np.full(len(tested), ratings[0])
    # Every sign is a token too, since "!" and emoji say much of a rating.
    words = TfidfVectorizer(
        token_pattern=r"\w+|\S", ngram_range=(1, 2), sublinear_tf=True, max_features=50_000
    )
    with warnings.catch_warnings(action="ignore"):  # Of a file with few rows for each rating.
        model = LogisticRegression(C=10, solver="newton-cg")
        model.fit(words.fit_transform(texts(training)), ratings)
    return model.predict(words.transform(texts(tested)))
