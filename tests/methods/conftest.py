import pytest

from tests.own_code import METHODS, Kit


@pytest.fixture(params=METHODS)
def kit(request, class_folders, recordings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Kit(request.param, class_folders, recordings)
