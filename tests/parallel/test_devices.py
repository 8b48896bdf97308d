"""A plug-in that doesn't start, in real processes."""

import pytest

from tests.jobs import job

pytestmark = pytest.mark.slow

# JAX logs the first and goes on, raises the second, and passes over the third, as for a TPU.
FAULTS = {
    "logged": "raise RuntimeError('The driver is too old.')",
    "raised": "register_backend_factory('planted', fail, priority=9, fail_quietly=False)",
    "quiet": "register_backend_factory('planted', fail, priority=9, fail_quietly=True)",
}
PLUGIN = """
from jax.extend.backend import register_backend_factory

def fail():
    raise RuntimeError('The driver is too old.')

def initialize():
    {fault}
"""


@pytest.mark.parametrize("fault", FAULTS)
def test_a_job_stops_with_the_cause_until_the_cpu_is_allowed(tmp_path, fault):
    (tmp_path / "jax_plugins").mkdir()
    (tmp_path / "jax_plugins" / "planted.py").write_text(PLUGIN.format(fault=FAULTS[fault]))
    env, run = {"PYTHONPATH": str(tmp_path), "JAX_PLATFORMS": ""}, tmp_path / "run"
    with job(tmp_path, run, {}, env=env) as [host]:
        last_lines = "\n".join(host.ends_with(1).splitlines()[-2:])
    assert "The driver is too old." in last_lines
    assert "--config.runtime.platform=cpu" in last_lines
    assert "libtpu" not in last_lines
    assert "Traceback" not in host.output
    assert not run.exists()

    with job(tmp_path, run, {"runtime.platform": "cpu", "train.max_steps": 1}, env=env) as [host]:
        assert "1 x cpu" in host.ends_with(0)
