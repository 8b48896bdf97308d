"""A seeded corpus of made-up reviews, for the demo and the tests.

The review and the summary are each noisy evidence of the rating, so a model does best with both.
Scores on it say that training works, and nothing about real reviews.
"""

import random
from collections.abc import Iterator

from revsum_jax.batch import STARS
from revsum_jax.reading.records import Review

_PRODUCTS = ("kettle", "lamp", "backpack", "keyboard", "tent", "blender", "speaker", "puzzle")
_PARTS = ("finish", "handle", "packaging", "sound", "build", "design", "manual", "fit")
# The next three have one entry per star.
_ADJECTIVES = (
    ("terrible", "useless", "awful", "dreadful"),
    ("disappointing", "flimsy", "poor", "not good"),
    ("average", "okay", "passable", "not bad"),
    ("good", "solid", "nice", "reliable"),
    ("excellent", "perfect", "wonderful", "superb"),
)
_VERDICTS = (
    ("It broke on the first day.", "I want my money back.", "Stay away from this one."),
    ("I expected more for the price.", "It only works some of the time.", "I would not buy again."),
    ("It does the job, just about.", "Some things I like and some I don't.", "Nothing special."),
    ("It works well, with one small flaw.", "I would buy it again.", "Happy with it overall."),
    ("I love everything about it.", "The best I have ever owned.", "I recommend it to everyone."),
)
_TITLES = (
    ("Waste of money", "Do not buy"),
    ("Not worth it", "Let down"),
    ("So-so", "Mixed feelings"),
    ("Good value", "Pretty good"),
    ("Love it", "Could not be better"),
)
_ASIDES = (
    "I bought this {product} for my office.",
    "The {product} arrived on a Tuesday.",
    "This is my second {product}.",
    "We have had it for about a month.",
)


def reviews(count: int, seed: int) -> Iterator[Review]:
    rng = random.Random(seed)
    for _ in range(count):
        label, product = rng.randrange(STARS), rng.choice(_PRODUCTS)
        sentences = [_opinion(rng, label) for _ in range(rng.randint(1, 4))]
        sentences += [a.format(product=product) for a in rng.sample(_ASIDES, rng.randint(0, 2))]
        rng.shuffle(sentences)
        mood = _waver(rng, label)
        title = rng.choice([*_TITLES[mood], f"{rng.choice(_ADJECTIVES[mood])} {product}"])
        yield Review(" ".join(sentences), title.capitalize(), label + 1)


def _opinion(rng: random.Random, label: int) -> str:
    mood = _waver(rng, label)
    if rng.random() < 0.4:
        return rng.choice(_VERDICTS[mood])
    return f"The {rng.choice(_PARTS)} is {rng.choice(_ADJECTIVES[mood])}."


def _waver(rng: random.Random, label: int) -> int:
    """The label, or three times in ten a neighbour of it."""
    shift = rng.choices((-1, 0, 1), weights=(15, 70, 15))[0]
    return min(max(label + shift, 0), STARS - 1)
