import pytest

from sedmeta.studies import sweep_workers
from tests.emulated_cuda.forks import fork_server


@pytest.fixture
def forked_workers(monkeypatch):
    """Spares each sweep's workers their imports."""
    monkeypatch.setattr(sweep_workers, "_START_METHOD", fork_server().get_start_method())
