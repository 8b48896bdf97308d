import shutil

import numpy as np
import pytest

from revsum_jax.errors import UserError
from revsum_jax.runs.checkpoints import Checkpoints, load_checkpoint, recover_newest
from revsum_jax.runs.folder import RunFolder
from tests.support import saved_steps


def save_all(run, scores):
    with Checkpoints(run / "checkpoints", writable=True) as checkpoints:
        for step, score in scores.items():
            checkpoints.save(step, tree(step), score)


def tree(step):
    return {"params": {"weights": np.full(3, step, np.float32)}}


def load(run, step):
    return load_checkpoint(RunFolder(run).checkpoints, step, tree(0))["params"]["weights"].tolist()


def test_best_and_latest_survive_a_worsening_metric_and_a_restart(tmp_path):
    save_all(tmp_path, {1: 0.5, 2: 0.9, 3: 0.4, 4: None})
    save_all(tmp_path, {5: 0.3, 6: None, 7: 0.1})
    assert saved_steps(tmp_path) == [2, 6, 7]
    with Checkpoints(tmp_path / "checkpoints") as checkpoints:
        assert (checkpoints.best, checkpoints.latest_step) == ((2, 0.9), 7)
        assert load(tmp_path, 2) == [2, 2, 2]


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
        assert load(tmp_path, checkpoints.step_to_use()) == [1, 1, 1]
    assert in_flight.exists()


def test_a_step_that_the_user_renamed_is_no_step(tmp_path):
    save_all(tmp_path, {1: None, 2: None})
    (tmp_path / "checkpoints" / "2").rename(tmp_path / "checkpoints" / "backup_900")
    assert recover_newest(RunFolder(tmp_path), tree(0))[0] == 1


def test_a_damaged_checkpoint_is_named(tmp_path):
    save_all(tmp_path, {1: 0.5})
    (tmp_path / "checkpoints" / "1" / "params" / "manifest.ocdbt").write_bytes(b"junk")
    with pytest.raises(UserError, match=r"Can't load the checkpoint .*checkpoints/1"):
        load(tmp_path, 1)
    with pytest.raises(UserError, match=r"No checkpoint .* can be loaded"):
        recover_newest(RunFolder(tmp_path), tree(0))
    assert saved_steps(tmp_path) == [1]


@pytest.mark.parametrize(
    "damaged",
    [
        "_CHECKPOINT_METADATA",
        "metrics/*",
        "params/_METADATA",
        "params/**/d/*",
        "**/*.ocdbt",
        "**/*",
    ],
)
@pytest.mark.parametrize("kept_bytes", [0, 20])
def test_a_damaged_newest_checkpoint_is_set_aside(tmp_path, caplog, damaged, kept_bytes):
    save_all(tmp_path, {1: 0.5, 2: 0.6})
    files = [path for path in (tmp_path / "checkpoints" / "2").glob(damaged) if path.is_file()]
    for path in files:
        path.write_bytes(path.read_bytes()[: min(kept_bytes, path.stat().st_size // 2)])

    step, trees = recover_newest(RunFolder(tmp_path), tree(0))
    assert (step, trees["params"]["weights"].tolist()) == (1, [1, 1, 1])
    assert "The checkpoint of step 2 is damaged" in caplog.text
    assert any(tmp_path.glob("damaged/2-*/params"))
    save_all(tmp_path, {2: 0.6, 3: None})
    assert load(tmp_path, 2) == [2, 2, 2]


def test_a_flipped_bit_among_the_weights_is_noticed(tmp_path):
    # Random bits don't compress, so nothing but the checksum can tell.
    trees = {"params": {"weights": np.random.default_rng(0).integers(0, 2**32, 9999, np.uint32)}}
    with Checkpoints(tmp_path, writable=True) as checkpoints:
        checkpoints.save(1, trees)
    largest = max(tmp_path.glob("1/params/**/d/*"), key=lambda path: path.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 1
    largest.write_bytes(content)
    with pytest.raises(UserError, match="checksum"):
        load_checkpoint(RunFolder(tmp_path).path, 1, trees)
