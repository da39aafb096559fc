import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from sedmeta.cli import main
from sedmeta.ops.devices import exact_float32
from tests import generated
from tests.emulated_cuda import plugin
from tests.emulated_cuda.commands import Cuda
from tests.emulated_cuda.presets import small_fit
from tests.runs.processes import Outcome

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    config.pluginmanager.register(plugin)


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("SEDMETA_REAL_DATA"):
        pytest.skip("SEDMETA_REAL_DATA is not set")


@pytest.fixture(scope="session", autouse=True)
def sandbox(tmp_path_factory):
    """One thread, a cache of the tests' own, and W&B kept off the network."""
    home = tmp_path_factory.mktemp("home")
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SEDMETA_CACHE", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home / name))
        patch.setenv("WANDB_MODE", "offline")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("PYTHONPATH", str(Path(__file__).parent.parent))
        yield


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Each kind of device. Float32 is exact there, so that one tolerance serves both."""
    with exact_float32():
        yield torch.device(request.param)


@pytest.fixture(scope="session")
def cuda():
    """Runs commands on a real or emulated GPU, in tests that are marked `gpu`."""
    return Cuda()


@pytest.fixture(scope="session")
def fit_command(esc50, desed):
    """The command that trains a preset at a small size, on the generated corpus that it needs."""

    def command(preset, *rest):
        is_few_shot = "esc50" in preset or "maml" in preset
        return small_fit(preset, esc50 if is_few_shot else desed, *rest)

    return command


@pytest.fixture(scope="session")
def real_data():
    return Path(os.environ.get("SEDMETA_REAL_DATA", ""))


@pytest.fixture(scope="session")
def class_folders(tmp_path_factory):
    return generated.class_folders(tmp_path_factory.mktemp("folders"))


@pytest.fixture(scope="session")
def esc50(tmp_path_factory):
    return generated.esc50(tmp_path_factory.mktemp("esc50"))


@pytest.fixture(scope="session")
def desed(tmp_path_factory):
    return generated.desed(tmp_path_factory.mktemp("desed"))


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    return generated.recordings(tmp_path_factory.mktemp("recordings"))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory, class_folders, desed, recordings):
    """The generated corpus in a layout. This ESC-50 is large enough for 9 ways and 7 shots."""
    made = {"folders": class_folders, "desed": desed, "recordings": recordings}

    def corpus(layout):
        if layout not in made:
            options = {"clips_per_class": 8, "training_classes": 9} if layout == "esc50" else {}
            made[layout] = getattr(generated, layout)(tmp_path_factory.mktemp(layout), **options)
        return made[layout]

    return corpus


@pytest.fixture
def sedmeta(capsys):
    """The command, run in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run
