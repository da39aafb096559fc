import pytest

from tests import quick


@pytest.fixture
def few_shot(sedmeta, class_folders, tmp_path, monkeypatch):
    """`sedmeta fit` of a tiny MAML-GB, in an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def fit(*options, out="run", preset="maml_gb/demo"):
        small = [*quick.SMALL_MAML, "--model.backbone.width=4"]
        return sedmeta("fit", preset, "--out", out, "--data.root", class_folders, *small, *options)

    return fit


@pytest.fixture
def detector(sedmeta, recordings, tmp_path, monkeypatch):
    """The same for Meta Mean Teacher."""
    monkeypatch.chdir(tmp_path)

    def fit(*options, out="run"):
        return sedmeta(
            "fit", "mmt/demo", "--out", out, "--data.root", recordings, *quick.DETECTION, *options
        )

    return fit
