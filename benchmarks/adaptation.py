"""Compares ways to adapt `hub:stars` to a file, in PyTorch. It never reads the test split."""

import argparse
import copy
import random
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from sklearn.linear_model import LogisticRegression
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from revsum_jax.config import DataConfig
from revsum_jax.corpus.sources import open_source

MODEL = "nlptown/bert-base-multilingual-uncased-sentiment"
DEV_ROWS, MAX_TOKENS, BATCH, TOP_LAYERS = 1200, 128, 16, 2

Forward = Callable[[Sequence[int]], torch.Tensor]  # From rows to their logits.


class Rows:
    """Reviews, and what the unadapted model makes of each. The first `DEV_ROWS` are dev."""

    def __init__(self, path: str, count: int) -> None:
        source = open_source(DataConfig(path=path))
        reviews = [review for split, review in source.read() if split in ("train", "dev")]
        reviews = random.Random(0).sample(reviews, DEV_ROWS + count)
        tokenize = transformers.AutoTokenizer.from_pretrained(MODEL)
        texts = [f"{each.summary} {each.review}" for each in reviews]
        encoded = tokenize(texts, truncation=True, max_length=MAX_TOKENS)["input_ids"]
        self.ids = list(map(torch.tensor, encoded))
        self.titles = [len(tokenize.tokenize(each.summary)) for each in reviews]
        self.labels = torch.tensor([each.rating - 1 for each in reviews])
        self.hub = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL).eval()
        self.logits = torch.zeros(len(reviews), 5)
        self.middle: dict[int, torch.Tensor] = {}
        self.last: dict[int, torch.Tensor] = {}
        with torch.no_grad():
            for rows in self.batches(range(len(reviews))):
                outputs = self.hub(*self.padded(self.ids, rows), output_hidden_states=True)
                self.logits[rows] = outputs.logits
                for place, row in enumerate(rows):
                    for kept, layer in ((self.middle, -1 - TOP_LAYERS), (self.last, -1)):
                        kept[row] = outputs.hidden_states[layer][
                            place, : len(self.ids[row])
                        ].clone()

    def batches(self, rows: Sequence[int]) -> Iterator[list[int]]:
        ordered = sorted(rows, key=lambda row: len(self.ids[row]) + 4 * random.random())
        for start in sorted(range(0, len(ordered), BATCH), key=lambda _: random.random()):
            yield ordered[start : start + BATCH]

    def padded(self, values: Any, rows: Sequence[int]) -> tuple[torch.Tensor, torch.Tensor]:
        real = [torch.ones(len(self.ids[row]), dtype=torch.bool) for row in rows]
        return pad_sequence([values[row] for row in rows], True), pad_sequence(real, True)


def centric_head(data: Rows) -> tuple[nn.Module, Forward, float]:
    """Equations 3 and 4, guided by the title's states, or the first token's without a title."""
    size = data.hub.config.hidden_size
    parts = nn.ModuleList([*(nn.Linear(size, size) for _ in "qkv"), nn.Linear(size, 5)])
    query, key, value, classify = parts
    nn.init.zeros_(classify.weight)

    def forward(rows: Sequence[int]) -> torch.Tensor:
        states, real = data.padded(data.last, rows)
        guide = torch.stack([data.last[row][: 1 + data.titles[row]].mean(0) for row in rows])
        scores = (query(states) @ key(guide)[..., None]) / size**0.5
        weights = scores.masked_fill(~real[..., None], -torch.inf).softmax(1)
        refined = nn.functional.layer_norm(states + weights * value(guide)[:, None], [size])
        pooled = (refined * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        return data.logits[rows] + classify(pooled)

    return parts, forward, 1e-4


def top_layers(data: Rows) -> tuple[nn.Module, Forward, float]:
    bert = data.hub.bert
    parts = nn.ModuleList([bert.encoder.layer[-TOP_LAYERS:], bert.pooler, data.hub.classifier])
    layers, pooler, classify = parts = copy.deepcopy(parts)

    def forward(rows: Sequence[int]) -> torch.Tensor:
        states, real = data.padded(data.middle, rows)
        for layer in layers:
            states = layer(states, real[:, None, None])
        return classify(pooler(states))

    return parts, forward, 5e-5


def all_layers(data: Rows) -> tuple[nn.Module, Forward, float]:
    model = copy.deepcopy(data.hub)
    model.bert.embeddings.requires_grad_(False)
    return model, lambda rows: model(*data.padded(data.ids, rows)).logits, 2e-5


def fine_tune(data: Rows, train: range, parts: nn.Module, forward: Forward, rate: float) -> Any:
    """Two epochs. A bias with a high rate takes up the file's mix of ratings at once."""
    bias, steps = nn.Parameter(torch.zeros(5)), 2 * -(-len(train) // BATCH)
    groups = [{"params": [x for x in parts.parameters() if x.requires_grad]}, {"params": [bias]}]
    optimizer = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, [rate, 0.05], steps, pct_start=0.1, cycle_momentum=False
    )
    parts.train()
    for rows in [*data.batches(train), *data.batches(train)]:
        nn.functional.cross_entropy(forward(rows) + bias, data.labels[rows]).backward()
        nn.utils.clip_grad_norm_(parts.parameters(), 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    parts.eval()
    logits = torch.zeros(DEV_ROWS, 5)
    with torch.no_grad():
        for rows in data.batches(range(DEV_ROWS)):
            logits[rows] = forward(rows) + bias
    return logits


def logistic_head(data: Rows, train: range, *, with_states: bool) -> Any:
    features = data.logits.log_softmax(1)
    if with_states:
        means = torch.stack([data.last[row].mean(0) for row in range(len(features))])
        means = (means - means[train].mean(0)) / means[train].var(0).sum().sqrt()
        features = torch.cat([features, 0.6 * means], 1)
    head = LogisticRegression(max_iter=1000).fit(features[train], data.labels[train])
    return torch.tensor(head.predict_log_proba(features[:DEV_ROWS]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 3000])
    parser.add_argument("--skip", metavar="METHOD", nargs="+", default=[])
    arguments = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    data = Rows(arguments.file, max(arguments.sizes))
    methods: dict[str, Callable[[range], Any]] = {
        "as it is": lambda _: data.logits[:DEV_ROWS],
        "head on outputs": lambda train: logistic_head(data, train, with_states=False),
        "head on outputs and states": lambda train: logistic_head(data, train, with_states=True),
        "review-centric head": lambda train: fine_tune(data, train, *centric_head(data)),
        "top layers": lambda train: fine_tune(data, train, *top_layers(data)),
        "all layers": lambda train: fine_tune(data, train, *all_layers(data)),
    }
    labels = data.labels[:DEV_ROWS]
    for size in arguments.sizes:
        for name in (name for name in methods if name not in arguments.skip):
            start = time.perf_counter()
            logits = methods[name](range(DEV_ROWS, DEV_ROWS + size))
            errors = np.abs((logits.argmax(1) - labels).numpy())
            print(
                f"{size:,} rows, {name}: accuracy {np.mean(errors == 0):.1%}, MAE "
                f"{errors.mean():.3f}, loss {nn.functional.cross_entropy(logits, labels):.3f}, "
                f"{time.perf_counter() - start:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
