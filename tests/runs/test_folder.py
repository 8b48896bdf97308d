import hashlib
import json

import jax
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from revsum_jax.config import load_config
from revsum_jax.errors import UserError
from revsum_jax.runs.folder import Manifest, RunFolder
from revsum_jax.runs.metrics_log import MetricsLog
from revsum_jax.system.cache import cache_key
from tests.support import logged, saved_trees


def test_manifest_round_trips(tmp_path):
    manifest = Manifest(load_config("movies"), {"train": "abc"})
    RunFolder(tmp_path).write_manifest(manifest)
    assert RunFolder(tmp_path).read_manifest() == manifest


@pytest.mark.parametrize(
    ("text", "message"), [('{"format_version": 3}', "Upgrade"), ("{", "damaged"), ("[]", "damaged")]
)
def test_an_unreadable_manifest_is_explained(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(UserError, match=message):
        RunFolder(tmp_path).read_manifest()


def test_the_cache_keys_that_a_run_stores_stay_the_same():
    assert cache_key(["x", 1]) == hashlib.sha256(b'["x", 1]').hexdigest()[:32]


def test_format_2_keeps_its_names(trained_run):
    """Users' folders hold these names. Changing one needs a new version and a migration."""
    stored = json.loads((trained_run / "run.json").read_text())
    assert stored["format_version"] == 2
    assert stored["config"]["runtime"]["precision"] in ("float32", "bfloat16")
    assert stored["config"]["runtime"]["lstm"] == "native"

    def names(tree):
        paths = (path for path, _ in jax.tree.leaves_with_path(tree))
        return {jax.tree_util.keystr(path, simple=True, separator="/") for path in paths}

    params = {"embedding/table", "classifier/kernel", "classifier/bias"}
    params |= {f"attention_0/{n}" for n in ("query", "key", "value", "norm/scale", "norm/bias")}
    for lstm in ("summary_lstm", "review_lstm_0"):
        params |= {f"{lstm}/{name}" for name in ("input", "recurrent", "bias")}
    moments = {f"1/0/{moment}/{name}" for moment in ("mu", "nu") for name in params}
    trees = saved_trees(trained_run, 150)
    assert names(trees["params"]) == params
    assert names(trees["opt_state"]) == moments | {"1/0/count", "1/2/count"}


def test_resumed_logs_drop_what_came_after_the_checkpoint(tmp_path):
    folder = RunFolder(tmp_path)
    log = MetricsLog(folder, 0)
    for step in (10, 20, 30):
        log.write(step, "train", {"loss": 1.0})
    log.close()
    with folder.metrics.open("a") as file:
        file.write('{"step": 4')
    log = MetricsLog(folder, 10)
    log.write(20, "train", {"loss": 0.5})
    log.close()

    expected = [(10, 1.0), (20, 0.5)]
    assert [(record["step"], record["loss"]) for record in logged(tmp_path, "train")] == expected
    events = EventAccumulator(str(folder.tensorboard)).Reload()
    assert [(event.step, event.value) for event in events.Scalars("train/loss")] == expected
