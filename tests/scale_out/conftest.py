import pytest

dask = pytest.importorskip("dask")


@pytest.fixture
def no_tasks():
    """Gives a context in which computing anything fails."""
    return lambda: dask.config.set(scheduler=lambda *_, **__: pytest.fail("this was not lazy"))


@pytest.fixture
def host(device, xp):
    return xp.asarray if device == "cpu" else xp.asnumpy
