import itertools

import numpy as np
import pytest

from revsum_jax.bench import timing
from revsum_jax.bench.workload import build_workload
from revsum_jax.cli import formatting
from revsum_jax.config import load_config
from revsum_jax.training.trainer import Trainer
from tests.support import tiny_config, write_rows


def test_a_glove_config_gets_the_domains_lengths_without_a_download(empty_cache):
    workload = build_workload(load_config("toys", {"data.max_review_words": 5000}))
    assert workload.origin == "synthetic"
    assert np.mean(workload.split.review.lengths) == pytest.approx(116, rel=0.03)
    assert workload.vocabulary.vectors.shape[1] == 300
    assert not empty_cache.exists()


def test_buckets_are_weighted_by_their_share_and_compiling_is_kept_apart(tmp_path, monkeypatch):
    """On a made-up clock, a step takes 0.25 s per padded token, and 7 s more the first time."""
    clock, compiled = [0.0], set()

    def step(self, state, batch):
        width = batch.review.ids.shape[1]
        clock[0] += 0.25 * width + 7 * ((self, width) not in compiled)
        compiled.add((self, width))
        return state, None

    monkeypatch.setattr(Trainer, "step", step)
    monkeypatch.setattr(Trainer, "initial_state", lambda self: None)
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])
    lengths = itertools.islice(itertools.cycle([10, 10, 10, 30]), 256)
    path = write_rows(tmp_path / "a.json", [{"review": "ok " * n, "rating": 3} for n in lengths])
    config = tiny_config({"data.path": path, "data.vectors": "glove.840B.300d"})

    report = timing.benchmark(config, peers=True, rounds=2)
    ours, padded, bucketed = report["results"]
    assert [row["name"] for row in report["results"]] == ["revsum", "flax_padded", "flax_stock"]
    mean_width = 0.75 * 20 + 0.25 * 32
    assert ours["step_ms"] == bucketed["step_ms"] == 250 * mean_width
    assert ours["examples_per_s"] == pytest.approx(64 / (0.25 * mean_width))
    assert ours["padding_share"] == pytest.approx(1 - 15 / mean_width)
    assert (ours["compile_s"], padded["compile_s"], padded["step_ms"]) == (14, 7, 250 * 32)
    assert f"{32 / mean_width:.2f}x" in formatting.benchmark(report)
