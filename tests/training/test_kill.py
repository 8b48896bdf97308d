"""Real processes, killed with SIGKILL."""

import json
import random
import signal
import subprocess
import sys
import time

import chex
import pytest

from tests.support import ROOT, TINY, logged, saved_steps, saved_trees, user_environment

pytestmark = pytest.mark.slow

STEPS = 200


def start(run, cache, **options):
    command = [sys.executable, ROOT / "launch" / "train.py", "--config", TINY, "--workdir", run]
    command += [f"--config.train.max_steps={STEPS}", "--config.train.checkpoint_every=5"]
    return subprocess.Popen(command, env=user_environment(REVSUM_CACHE=str(cache)), **options)


def wait_until(job, condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert job.poll() is None, "The job ended first."
        assert time.monotonic() < deadline
        time.sleep(0.001)


def saves_in_flight(run):
    return {path.name for path in run.glob("checkpoints/*tmp*")}


def latest_step(run):
    return max(saved_steps(run), default=0)


def test_killed_again_and_again_equals_unbroken(tmp_path):
    unbroken, run, cache = tmp_path / "unbroken", tmp_path / "killed", tmp_path / "cache"
    assert start(unbroken, tmp_path / "other cache").wait() == 0

    def kill_when(condition, delay=0.0):
        with start(run, cache) as job:
            try:
                wait_until(job, condition)
                time.sleep(delay)
            finally:
                job.kill()
        assert job.returncode == -signal.SIGKILL

    kill_when(lambda: any(cache.glob("vocabulary/*.partial")))
    kill_when(lambda: any(cache.glob("tokens/*.partial")))
    kill_when((run / "run.json").exists)
    kill_when(lambda: saves_in_flight(run))  # The very first save.
    torn_saves = 0
    rng = random.Random(0)
    for step in (20, 45, 70, 95, 120, 145):
        # Alternately inside a save, and just after one, as older checkpoints are deleted.
        def moment(step=step):
            return latest_step(run) >= step and (step % 2 or saves_in_flight(run))

        kill_when(moment, delay=rng.uniform(0, 0.02))
        torn_saves += bool(saves_in_flight(run))
    assert torn_saves
    assert start(run, cache).wait() == 0

    assert saved_steps(run) == saved_steps(unbroken)
    assert not saves_in_flight(run)
    for step in saved_steps(run):
        chex.assert_trees_all_equal(saved_trees(run, step), saved_trees(unbroken, step))
    assert logged(run, "dev") == logged(unbroken, "dev")
    results = [json.loads((folder / "results.json").read_text()) for folder in (run, unbroken)]
    assert results[0] == results[1]


def test_a_second_process_is_refused_and_ctrl_c_ends_the_first_cleanly(tmp_path):
    run, cache = tmp_path / "run", tmp_path / "cache"
    with start(run, cache, stderr=subprocess.PIPE, text=True) as first:
        try:
            wait_until(first, lambda: latest_step(run))
            first.send_signal(signal.SIGSTOP)  # So that it can't finish meanwhile.
            second = start(run, cache, stderr=subprocess.PIPE, text=True)
            assert "Another job is already running" in second.communicate(timeout=120)[1]
            assert second.returncode == 1
            first.send_signal(signal.SIGINT)
            first.send_signal(signal.SIGCONT)
            messages = first.communicate(timeout=120)[1]
            assert "Traceback" not in messages
            assert f"Saving step {latest_step(run)}." in messages
            assert first.returncode == 130
        finally:
            first.kill()
    assert start(run, cache).wait() == 0
