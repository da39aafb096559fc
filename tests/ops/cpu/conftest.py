import pytest
import torch

from sedmeta.ops.cpu import compiling, launch


@pytest.fixture(autouse=True)
def launched(monkeypatch):
    """The kernels that have run. They take inputs of any size here."""
    names, run = set(), compiling.run_kernel
    monkeypatch.setattr(launch, "_FEWEST_VALUES", 1)
    monkeypatch.setattr(
        compiling, "run_kernel", lambda name, *rest: names.add(name) or run(name, *rest)
    )
    torch.manual_seed(0)
    with launch.cpu_kernels():
        if not launch.kernels_take(torch.ones(1)):
            pytest.skip("The kernels are for x86 processors.")
        yield names


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
