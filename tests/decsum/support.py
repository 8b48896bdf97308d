"""Synthetic businesses, and stand-ins for a decision function and a sentence model."""

import re
import zlib

import numpy as np

from revsum_jax.corpus import synthetic


def noise(text, size=None):
    return np.random.RandomState(zlib.crc32(text.encode())).rand(*[size] if size else [])


def decision(texts):
    """Depends on the order of the words, and is no sum over sentences."""
    return np.array([1 + 4 * noise(text) for text in texts])


def mean_sentiment(texts):
    """The mean over a text's sentences, each of which is 1, 3 or 5 stars by its words."""

    def stars(sentence):
        return (
            1 if "broke" in sentence else 5 if re.search("fast|solid|easy|precise", sentence) else 3
        )

    return np.array([np.mean([stars(x) for x in text.split(".") if x] or [3]) for text in texts])


def vectors(texts):
    raw = np.array([noise(text, 4) - 0.3 for text in texts])
    return raw / np.linalg.norm(raw, axis=1, keepdims=True)


def yelp_rows(businesses, reviews_each):
    """Shuffled. Each business has a quality of its own, which its ratings scatter around."""
    rng = np.random.RandomState(0)
    drawn = synthetic.reviews(12 * businesses * reviews_each, 0)
    pool = {review.review: review for review in drawn}.values()  # Repeats would be left out.
    by_stars = {stars: iter([r for r in pool if r.rating == stars]) for stars in range(1, 6)}
    rows = []
    for business in range(businesses):
        quality = rng.uniform(1.5, 4.5)
        for day in range(reviews_each):
            stars = int(np.clip(round(rng.normal(quality, 0.6)), 1, 5))
            rows.append(
                {
                    "review_id": f"r{len(rows)}",
                    "business_id": f"b{business}",
                    "stars": float(stars),
                    "text": next(by_stars[stars]).review,
                    "date": f"2020-01-{day + 1:02} 12:00:00",
                }
            )
    return [rows[index] for index in rng.permutation(len(rows))]
