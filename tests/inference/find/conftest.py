import pytest

from tests import quick


@pytest.fixture(autouse=True)
def brief_learning(request, monkeypatch):
    if not request.node.get_closest_marker("real_data"):
        quick.shorten_find(monkeypatch)
