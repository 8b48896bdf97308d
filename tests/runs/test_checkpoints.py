import shutil

import jax
import numpy as np
import pytest

from revsum_jax.errors import UserError
from revsum_jax.runs.checkpoints import Checkpoints
from tests.support import saved_steps


def save_all(run, scores):
    with Checkpoints(run / "checkpoints", writable=True) as checkpoints:
        for step, score in scores.items():
            checkpoints.save(step, tree(step), score)


def tree(step):
    return {"params": {"weights": jax.device_put(np.full(3, step, np.float32))}}


def load(checkpoints, step):
    device = jax.sharding.SingleDeviceSharding(jax.devices()[0])
    return checkpoints.load(step, tree(0), device)["params"]["weights"].tolist()


def test_best_and_latest_survive_a_worsening_metric_and_a_restart(tmp_path):
    save_all(tmp_path, {1: 0.5, 2: 0.9, 3: 0.4, 4: None})
    save_all(tmp_path, {5: 0.3, 6: None, 7: 0.1})
    assert saved_steps(tmp_path) == [2, 6, 7]
    with Checkpoints(tmp_path / "checkpoints") as checkpoints:
        assert (checkpoints.best, checkpoints.latest_step) == ((2, 0.9), 7)
        assert load(checkpoints, 2) == [2, 2, 2]


@pytest.mark.parametrize("lost", ["_CHECKPOINT_METADATA", "commit_success.txt", "metrics/*", "*"])
def test_a_half_deleted_old_checkpoint_does_no_harm(tmp_path, lost):
    save_all(tmp_path, {1: 0.5})
    shutil.copytree(tmp_path / "checkpoints" / "1", tmp_path / "spare")
    save_all(tmp_path, {2: 0.6, 3: None})
    old = shutil.move(tmp_path / "spare", tmp_path / "checkpoints" / "1")
    for path in list(old.glob(lost)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    save_all(tmp_path, {4: None})
    assert saved_steps(tmp_path) == [2, 3, 4]


def test_a_reader_leaves_a_save_in_flight_alone(tmp_path):
    save_all(tmp_path, {1: None})
    in_flight = tmp_path / "checkpoints" / "2.orbax-checkpoint-tmp"
    in_flight.mkdir()
    with Checkpoints(tmp_path / "checkpoints") as checkpoints:
        assert load(checkpoints, checkpoints.step_to_use()) == [1, 1, 1]
    assert in_flight.exists()


def test_a_damaged_checkpoint_is_named(tmp_path):
    save_all(tmp_path, {1: 0.5})
    (tmp_path / "checkpoints" / "1" / "params" / "manifest.ocdbt").write_bytes(b"junk")
    with (
        Checkpoints(tmp_path / "checkpoints") as checkpoints,
        pytest.raises(UserError, match=r"Can't load the checkpoint .*checkpoints/1"),
    ):
        load(checkpoints, 1)
