import pytest

from revsum_jax.kernels.cpu import library


@pytest.fixture(autouse=True)
def built():
    """A failed build installs quietly without kernels, so these tests must fail and not skip."""
    assert library.unavailable_because() is None


@pytest.fixture
def choose(monkeypatch):
    """Takes the instruction set that a new process would, given this environment variable."""

    def take(name):
        monkeypatch.setenv(library.CHOICE, name)
        library.instruction_set.cache_clear()
        return library.instruction_set()

    yield take
    library.instruction_set.cache_clear()


@pytest.fixture(params=library.instruction_sets())
def instruction_set(request, choose):
    assert choose(request.param) == request.param
