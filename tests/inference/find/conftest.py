import pytest

from sedmeta.inference.find import learning, scenes


@pytest.fixture(autouse=True)
def brief_learning(request, monkeypatch):
    """The generated calls are easy, so a fifth of the usual work is enough."""
    if not request.node.get_closest_marker("real_data"):
        monkeypatch.setattr(learning, "ROUNDS", ((60, 8e-3), (30, 4e-3)))
        monkeypatch.setattr(scenes, "SCENES", 100)
