"""Rates a few synthetic reviews from Python: `python examples/predict.py RUN`."""

import sys

import revsum_jax

REVIEWS = [
    ("I love everything about it. The sound is superb.", "Love it"),
    ("It does the job, just about. The handle is okay.", "Mixed feelings"),
    ("It broke on the first day. I want my money back.", "Waste of money"),
    ("The finish is nice. I would buy it again.", None),
]


def main(run: str) -> None:
    reviews, summaries = zip(*REVIEWS, strict=True)
    predictions = revsum_jax.load(run).predict(reviews, summaries)
    print("Predictions for synthetic reviews:")
    for (review, summary), prediction in zip(REVIEWS, predictions, strict=True):
        stars, confidence = prediction["rating"], max(prediction["probabilities"] or [0])
        print(f"  {stars}/5 ({confidence:.0%})  {summary or '(no summary)'}: {review}")


if __name__ == "__main__":
    main(sys.argv[1])
