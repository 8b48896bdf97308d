"""One real process, killed, interrupted or out of disk space."""

import json
import random
import resource
import signal
import sys
import time

import chex
import pytest

from tests.jobs import finish, job, latest_step, saves_in_flight, wait_until
from tests.support import logged, saved_steps, saved_trees

pytestmark = pytest.mark.slow

SETTINGS = {"train.max_steps": 200, "train.checkpoint_every": 5}


@pytest.fixture(scope="module")
def unbroken(once):
    return once("one_host", lambda scratch: finish(scratch, scratch / "run", SETTINGS)) / "run"


def assert_same_run(run, unbroken):
    assert saved_steps(run) == saved_steps(unbroken)
    assert not saves_in_flight(run)
    for step in saved_steps(run):
        chex.assert_trees_all_equal(saved_trees(run, step), saved_trees(unbroken, step))
    assert logged(run, "dev") == logged(unbroken, "dev")
    results = [json.loads((folder / "results.json").read_text()) for folder in (run, unbroken)]
    assert results[0] == results[1]


def test_killed_again_and_again_equals_unbroken(tmp_path, unbroken):
    run, cache = tmp_path / "killed", tmp_path / "cache0"

    def kill_when(condition, delay=0.0):
        with job(tmp_path, run, SETTINGS) as hosts:
            wait_until(hosts, condition)
            time.sleep(delay)
        assert hosts[0].returncode == -signal.SIGKILL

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
    finish(tmp_path, run, SETTINGS)
    assert_same_run(run, unbroken)


def test_a_second_process_is_refused_and_a_signal_ends_the_first_cleanly(tmp_path, unbroken):
    run = tmp_path / "run"
    (tmp_path / "second").mkdir()
    for number in (signal.SIGINT, signal.SIGTERM):
        start = latest_step(run)
        with job(tmp_path, run, SETTINGS) as (first,):
            wait_until([first], lambda start=start: latest_step(run) > start)
            first.send_signal(signal.SIGSTOP)  # So that it can't finish meanwhile.
            with job(tmp_path / "second", run, SETTINGS) as (second,):
                assert "Another job is already running" in second.ends_with(1)
            first.send_signal(number)
            first.send_signal(signal.SIGCONT)
            messages = first.ends_with(128 + number)
        assert "Traceback" not in messages
        assert f"Saving step {latest_step(run)}." in messages
    finish(tmp_path, run, SETTINGS)
    assert_same_run(run, unbroken)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_save_that_finds_no_room_loses_nothing(tmp_path, unbroken):
    run = tmp_path / "run"
    with job(tmp_path, run, SETTINGS) as (host,):
        wait_until([host], lambda: latest_step(run) >= 60)
        # Writes fail past this size, as on a full disk. The arrays exceed it and the logs don't.
        resource.prlimit(host.pid, resource.RLIMIT_FSIZE, (30_000, 30_000))
        messages = host.ends_with(1)
    kept = latest_step(run)
    assert f"Could not save step {kept + 5}" in messages
    assert "Traceback" not in messages
    assert kept - 5 in saved_steps(run)
    assert f"Resuming from step {kept}." in finish(tmp_path, run, SETTINGS)[0]
    assert_same_run(run, unbroken)
