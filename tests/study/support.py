"""Made-up finished runs, whose every score can be worked out by hand."""

import html.parser
import json

import numpy as np

from revsum_jax.config import Config
from revsum_jax.reading.records import Review
from revsum_jax.tasks.rating import RatingTask
from revsum_jax.tasks.task import Outputs

# Forty test reviews of ten products, from 1 to 40 words long. Every fourth title states the rating.
REVIEWS = [
    Review("word " * index + "end", "Fine" if index % 4 else "Five Stars", 5, f"P{index // 4}")
    for index in range(40)
]


def save_run(folder, model, ratings, reviews=REVIEWS, **results):
    outputs = Outputs(np.log(0.1 + 0.5 * np.eye(5)[np.subtract(ratings, 1)]), reviews, None)
    task = RatingTask(Config())
    scores = task.scores(outputs, {})
    described = {"model": model, "layers": None, "dev": scores, "test": scores, **results}
    save_files(folder, described, task.predictions(outputs, {}))


def save_files(folder, results, predictions):
    corpus = {"reviews": 400, "review_words": 20.5, "summary_words": 1.25}
    usual = {"data": "synthetic", "corpus": corpus, "split": "paper", "summaries": "real"}
    usual |= {"seed": 0, "steps": 20, "parameters": 1234}
    results["test"] = results["test"] | {"already_seen": 0}
    folder.mkdir(parents=True)
    (folder / "results.json").write_text(json.dumps(usual | results))
    lines = [json.dumps(row) + "\n" for row in predictions]
    (folder / "test_predictions.jsonl").write_text("".join(lines))
    log = [{"step": step, "split": "dev", "loss": 1.0, "accuracy": step / 40} for step in (10, 20)]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in log))


def right_on(rows, otherwise=4):
    return [5 if index in rows else otherwise for index in range(len(REVIEWS))]


class Page(html.parser.HTMLParser):
    """The tags, their attributes and the text that a browser would find."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def is_inert(self):
        addresses = [
            value for _, each in self.tags for k, value in each.items() if k in ("src", "href")
        ]
        runs_code = any(tag == "script" or "onerror" in each for tag, each in self.tags)
        return not runs_code and all(address.startswith("data:") for address in addresses)
