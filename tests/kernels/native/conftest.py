import pytest

from revsum_jax.kernels.cpu import library


@pytest.fixture(autouse=True)
def built():
    """A failed build installs quietly without kernels, so these tests must fail and not skip."""
    assert library.unavailable_because() is None


@pytest.fixture(params=library.instruction_sets())
def instruction_set(request, monkeypatch):
    monkeypatch.setenv(library.CHOICE, request.param)
    return request.param
