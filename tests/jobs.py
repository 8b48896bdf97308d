"""`launch/train.py` as real processes: alone, or as the hosts of a cluster on loopback."""

import contextlib
import socket
import subprocess
import sys
import time

from tests.support import ROOT, TINY, saved_steps, user_environment

HEARTBEAT_SECONDS = 10


class Host(subprocess.Popen):
    def __init__(self, command, log, env):
        self._log = log
        with log.open("w") as file:
            super().__init__(command, env=env, stdout=file, stderr=subprocess.STDOUT)

    @property
    def output(self):
        return self._log.read_text()

    def ends_with(self, status, timeout=300):
        assert self.wait(timeout) == status, self.output
        return self.output


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def cluster_settings(hosts):
    """Each host's overrides."""
    shared = {"cluster.kind": "manual", "cluster.coordinator": f"127.0.0.1:{free_port()}"}
    shared |= {"cluster.hosts": hosts, "cluster.heartbeat_seconds": HEARTBEAT_SECONDS}
    return [shared | {"cluster.host_index": index} for index in range(hosts)]


def train_command(run, settings):
    flags = [f"--config.{name}={value}" for name, value in settings.items()]
    return [ROOT / "launch" / "train.py", "--config", TINY, "--workdir", run, *flags]


@contextlib.contextmanager
def processes(scratch, commands, devices=1, env=None):
    """Each has a cache of its own, as it would on its own machine."""
    started = []
    try:
        for index, command in enumerate(commands):
            own = user_environment(
                REVSUM_CACHE=str(scratch / f"cache{index}"), JAX_NUM_CPU_DEVICES=str(devices)
            )
            own |= env(index) if callable(env) else env or {}
            started.append(Host([sys.executable, *command], scratch / f"host{index}.log", own))
        yield started
    finally:
        for host in started:
            host.kill()
            host.wait()


def job(scratch, run, settings, hosts=1, devices=1, env=None):
    settings = {"runtime.devices": devices} | settings
    places = cluster_settings(hosts) if hosts > 1 else [{}]
    commands = [train_command(run, settings | place) for place in places]
    return processes(scratch, commands, devices, env)


def finish(*arguments, **options):
    """Runs a `job` to its end, and returns each host's output."""
    with job(*arguments, **options) as hosts:
        return [host.ends_with(0) for host in hosts]


def wait_until(hosts, condition):
    deadline = time.monotonic() + 300
    while not condition():
        for host in hosts:
            assert host.poll() is None, f"The job ended first:\n{host.output}"
        assert time.monotonic() < deadline
        time.sleep(0.001)


def saves_in_flight(run):
    return {path.name for path in run.glob("checkpoints/*tmp*")}


def latest_step(run):
    return max(saved_steps(run), default=0)
