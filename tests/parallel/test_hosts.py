"""Real processes on loopback, with CPU collectives."""

import json
import signal
import time

import chex
import numpy as np
import pytest

from tests.jobs import (
    HEARTBEAT_SECONDS,
    cluster_settings,
    finish,
    free_port,
    job,
    latest_step,
    processes,
    saves_in_flight,
    train_command,
    wait_until,
)
from tests.parallel import accelerated_host, late_host, one_step, renumbered_host
from tests.support import TINY, logged, saved_steps, saved_trees, tiny_config

pytestmark = pytest.mark.slow

STEPS = 120
SETTINGS = {"train.max_steps": STEPS, "train.checkpoint_every": 10, "runtime.precision": "float32"}


@pytest.fixture(scope="module")
def unbroken(once):
    return once("two_hosts", train_unbroken) / "run"


def train_unbroken(scratch):
    leader, follower = finish(scratch, scratch / "run", SETTINGS, hosts=2, devices=2)
    assert "4 x cpu on 2 hosts" in leader
    assert "dev: loss" not in follower
    assert "Scores on" not in follower
    assert not (scratch / "cache1" / "vocabulary").exists()  # Prepared once.
    assert len(list((scratch / "run" / "tensorboard").iterdir())) == 1


def results(run):
    return json.loads((run / "results.json").read_text())


def assert_all_fail_in_time(hosts):
    deadline = time.monotonic() + 2 * HEARTBEAT_SECONDS + 10
    for host in hosts:
        assert host.wait(deadline - time.monotonic()) != 0


@pytest.mark.parametrize(
    ("parallelism", "pipeline"), [("shard_map", "device"), ("pmap", "tf_data")]
)
def test_two_hosts_of_two_devices_equal_one_device(tmp_path, parallelism, pipeline):
    settings = {"runtime.parallelism": parallelism, "data.pipeline": pipeline, "runtime.devices": 2}
    commands = [
        [one_step.__file__, tmp_path / f"{index}.npz"]
        + [f"{name}={value}" for name, value in (settings | place).items()]
        for index, place in enumerate(cluster_settings(2))
    ]
    with processes(tmp_path, commands, devices=2) as hosts:
        expected = one_step.measure(tiny_config(one_step.EXACT | {"data.pipeline": "device"}))
        for host in hosts:
            host.ends_with(0)
    seen = [dict(np.load(tmp_path / f"{index}.npz")) for index in range(2)]
    for host in seen:
        np.testing.assert_allclose(host["gradients"], expected["gradients"], rtol=1e-4, atol=1e-5)
        assert host["count"] == one_step.REVIEWS
        assert host["confusion"].tolist() == expected["confusion"]
        assert host["loss"] == pytest.approx(expected["loss"], rel=1e-5)
    rows = np.concatenate([host["rows"] for host in seen])
    assert len(seen[0]["rows"]) == len(seen[1]["rows"]) == 12
    assert sorted(rows[rows >= 0]) == list(range(one_step.REVIEWS))


def test_hosts_killed_and_signalled_end_where_unbroken_ones_do(tmp_path, unbroken):
    run = tmp_path / "run"

    def mid_save():
        return latest_step(run) >= 30 and saves_in_flight(run)

    # Host 0 is the one that saves.
    for victim, moment in ((1, lambda: latest_step(run) >= 10), (0, mid_save)):
        with job(tmp_path, run, SETTINGS, hosts=2, devices=2) as hosts:
            wait_until(hosts, moment)
            committed = latest_step(run)
            hosts[victim].kill()
            assert_all_fail_in_time(hosts)
        assert latest_step(run) >= committed
    assert saves_in_flight(run)

    for receiver, number in ((1, signal.SIGTERM), (0, signal.SIGINT)):
        start = latest_step(run)
        with job(tmp_path, run, SETTINGS, hosts=2, devices=2) as hosts:
            wait_until(hosts, lambda start=start: latest_step(run) > start)
            hosts[receiver].send_signal(number)
            leader, follower = (host.ends_with(128 + number, timeout=60) for host in hosts)
        assert f"Resuming from step {start}." in leader
        assert f"Saving step {latest_step(run)}." in leader
        assert "Traceback" not in leader + follower

    finish(tmp_path, run, SETTINGS, hosts=2, devices=2)
    assert saved_steps(run) == saved_steps(unbroken)
    chex.assert_trees_all_equal(saved_trees(run, STEPS), saved_trees(unbroken, STEPS))
    assert logged(run, "dev") == logged(unbroken, "dev")
    assert results(run) == results(unbroken)


def test_two_hosts_train_a_teacher_and_its_student_as_one_does(tmp_path):
    settings = SETTINGS | {"train.max_steps": 5, "data.buckets": 99, "model.summary_dropout": 0.2}
    settings |= {"teacher.config": TINY, "teacher.augmented_copies": 1}
    two, one = tmp_path / "two", tmp_path / "one"
    finish(tmp_path, two, settings, hosts=2)
    finish(tmp_path, one, settings)
    np.testing.assert_allclose(*(np.load(run / "targets.npy") for run in (two, one)), atol=0.01)
    for split in ("dev", "dev_without_summaries"):
        assert results(two)[split]["loss"] == pytest.approx(results(one)[split]["loss"], rel=1e-3)


def test_a_host_that_is_late_to_its_first_step_is_waited_for(tmp_path):
    """As when only the leader finds the step in its compilation cache."""
    run = tmp_path / "run"
    leader, follower = (
        train_command(run, SETTINGS | {"train.max_steps": 1, "runtime.devices": 2} | place)
        for place in cluster_settings(2)
    )
    with processes(tmp_path, [leader, [late_host.__file__, *follower]], devices=2) as hosts:
        for host in hosts:
            host.ends_with(0)
    assert results(run)["steps"] == 1


def test_hosts_that_jax_numbers_differently_save_and_resume(tmp_path, unbroken):
    run = tmp_path / "run"
    for steps in (10, 25):
        settings = SETTINGS | {"train.max_steps": steps, "runtime.devices": 2}
        commands = [
            [renumbered_host.__file__, *train_command(run, settings | place)]
            for place in cluster_settings(2)
        ]
        with processes(tmp_path, commands, devices=2) as hosts:
            first, second = (host.ends_with(0) for host in hosts)
    assert "Resuming from step 10." in first
    assert "Scores on" not in second
    resumed, expected = logged(run, "dev")[-1], logged(unbroken, "dev")[0]
    assert resumed["loss"] == pytest.approx(expected["loss"], rel=1e-4)


def test_the_leader_holds_the_trial_before_it_opens_a_device_and_all_take_its_choice(tmp_path):
    run = tmp_path / "run"
    for steps in (1, 2):  # Anew with a teacher, and resumed.
        settings = {"train.max_steps": steps, "teacher.config": TINY, "data.buckets": 99}
        commands = [
            [accelerated_host.__file__, *train_command(run, settings | place)]
            for place in cluster_settings(2)
        ]
        with processes(tmp_path, commands) as hosts:
            outputs = [host.ends_with(0) for host in hosts]
        assert all("Training on scan LSTM unrolled 3x." in output for output in outputs)
    [findings] = tmp_path.glob("cache*/lstm/*/*/findings.json")
    assert findings.is_relative_to(tmp_path / "cache0")
    assert json.loads(findings.read_text())[0] == [36, 32, 8, 1]  # The widest bucket, on 2 devices.


def test_no_host_waits_for_anothers_share_of_a_gpus_tuning(tmp_path):
    """A host that finds a program in its cache would never send it. XLA's dump has its options."""
    env = {"XLA_FLAGS": f"--xla_dump_to={tmp_path / 'dump'} --xla_dump_hlo_module_re=jit_max"}
    env["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    finish(tmp_path, tmp_path / "run", {"train.max_steps": 1}, hosts=2, env=env)
    options = [path.read_text() for path in tmp_path.glob("dump/*.debug_options")]
    assert options
    assert all("xla_gpu_shard_autotuning: false" in each for each in options)


def test_the_self_test_saves_and_restores_on_all_hosts_and_leaves_nothing(tmp_path):
    commands = [[*train_command(tmp_path / "run", x), "--self-test"] for x in cluster_settings(2)]
    with processes(tmp_path, commands) as hosts:
        leader, _ = (host.ends_with(0) for host in hosts)
    assert "Resuming from step 1." in leader
    assert leader.count("The self-test passed.") == 1
    assert not list((tmp_path / "run").iterdir())


@pytest.mark.parametrize("victim", [0, 1])
def test_a_host_that_falls_silent_ends_the_job(tmp_path, victim):
    """A machine that vanishes closes no connection, and neither does a frozen process."""
    run = tmp_path / "run"
    with job(tmp_path, run, SETTINGS | {"train.max_steps": 10**6}, hosts=2) as hosts:
        wait_until(hosts, lambda: latest_step(run))
        hosts[victim].send_signal(signal.SIGSTOP)
        assert_all_fail_in_time([hosts[1 - victim]])


def test_a_run_moves_between_host_counts_and_under_slurm(tmp_path, unbroken):
    run = tmp_path / "run"
    finish(tmp_path, run, SETTINGS | {"train.max_steps": 10})

    port = free_port()
    slurm = {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_NTASKS": "2"}
    slurm |= {
        "JAX_COORDINATOR_PORT": str(port),
        "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}",
    }
    changes = {"cluster.kind": "slurm", "runtime.parallelism": "pmap", "train.microbatches": 2}
    command = train_command(run, SETTINGS | changes | {"train.max_steps": 20})

    def env(index):
        return slurm | {"SLURM_PROCID": str(index), "SLURM_LOCALID": str(index)}

    with processes(tmp_path, [command] * 2, env=env) as hosts:
        assert "on 2 hosts" in hosts[0].ends_with(0)
        hosts[1].ends_with(0)
    assert results(run)["test"]["count"] == 1000

    finish(tmp_path, run, SETTINGS | {"train.max_steps": 25})
    moved, expected = logged(run, "dev")[-1], logged(unbroken, "dev")[0]
    assert moved["step"] == expected["step"]
    assert moved["loss"] == pytest.approx(expected["loss"], rel=1e-3)


@pytest.mark.parametrize(
    ("leaders", "followers", "own_folders", "message"),
    [
        ({"data.path": "absent.json"}, {"data.path": "absent.json"}, False, "does not exist"),
        ({}, {"seed": 3}, False, "seed is 3 on this host but 0 on host 0"),
        ({}, {}, True, "storage that all hosts share"),
    ],
)
def test_one_hosts_error_is_shown_by_all(tmp_path, leaders, followers, own_folders, message):
    commands = [
        train_command(tmp_path / f"run{index * own_folders}", changes | place)
        for index, (changes, place) in enumerate(
            zip((leaders, followers), cluster_settings(2), strict=True)
        )
    ]
    with processes(tmp_path, commands) as hosts:
        for host in hosts:
            output = host.ends_with(1, timeout=120)
            assert message in output
            assert "Traceback" not in output
