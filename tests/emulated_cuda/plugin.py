"""Without a GPU, pytest runs the tests that are marked `gpu` on the emulated device.

A test that uses the `cuda` fixture starts its own processes there. Any other is run again, by
itself, in a process that has the device. The mark takes `triton=True` for a test of Triton's
kernels.
"""

from functools import partial

import pytest
import torch

from tests.emulated_cuda.forks import Fork

_SKIPPED = 77


def pytest_report_header():
    real = torch.cuda.is_available() and torch.cuda.get_device_name()
    stand_in = "emulated" if torch.backends.cuda.is_built() else "none, with a CPU build of torch"
    return f"GPU: {real or stand_in}"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.backends.cuda.is_built():
        pytest.skip("no GPU, and the emulated one needs a CUDA build of torch")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    mark = pyfuncitem.get_closest_marker("gpu")
    if not mark or torch.cuda.is_available() or "cuda" in pyfuncitem.fixturenames:
        return None
    name = f"{pyfuncitem.path}::{pyfuncitem.nodeid.partition('::')[2]}"
    folder = pyfuncitem.funcargs["tmp_path_factory"].mktemp("emulated")
    variables = {"CUDA_VISIBLE_DEVICES": 0, "TRITON_INTERPRET": int("triton" in mark.kwargs)}
    process = Fork(partial(_run_test, name, folder), emulated=True, **variables)
    try:
        output = "".join(process.communicate(timeout=600))
    finally:
        process.kill()
    if process.returncode == _SKIPPED:
        pytest.skip(output.partition("SKIPPED [1] ")[2].splitlines()[0])
    if process.returncode != 0:
        pytest.fail(f"On the emulated device:\n{output}", pytrace=False)
    return True


class _Skips(list):
    def pytest_runtest_logreport(self, report):
        if report.skipped and not hasattr(report, "wasxfail"):
            self.append(report)


def _run_test(name, folder):
    options = ["-q", "-rs", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
    status = pytest.main([*options, f"--basetemp={folder}", name], plugins=[skips := _Skips()])
    return _SKIPPED if skips else status
