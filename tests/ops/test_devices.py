import logging
import warnings
from types import SimpleNamespace

import pytest
import torch

from sedmeta.core.errors import SedmetaError
from sedmeta.ops.devices import choose_accelerator, exact_float32

TOO_OLD = "The NVIDIA driver on your system is too old (found version 12020)."
NO_DRIVER = "Found no NVIDIA driver on your system."


@pytest.fixture
def machine(monkeypatch):
    """Makes torch report these cards, and this reason why CUDA does not start."""

    def install(*capabilities, failure=None, built=("sm_75", "sm_80", "sm_90a"), mps=False):
        def init():
            raise RuntimeError(failure)

        cards = [SimpleNamespace(name="Card", major=a, minor=b) for a, b in capabilities]
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: failure is None)
        monkeypatch.setattr(torch.cuda, "init", init)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_device_properties", cards.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built))

    return install


@pytest.mark.parametrize("asked", ["auto", "gpu", "cuda"])
def test_cards_with_kernels_are_used(machine, asked):
    machine((7, 5), (8, 9), (9, 0))
    assert choose_accelerator(asked) == "cuda"


def test_ptx_serves_a_later_generation(machine):
    machine((12, 0), built=["sm_90", "compute_90"])
    assert choose_accelerator() == "cuda"


@pytest.mark.parametrize("capability", [(7, 0), (6, 1), (12, 0)])
def test_a_card_without_kernels_is_refused_with_the_remedies(machine, capability):
    machine(capability)
    with pytest.raises(SedmetaError, match=r"no kernels.*Install a torch.*CUDA_VISIBLE_DEVICES= "):
        choose_accelerator()
    assert choose_accelerator("cpu") == "cpu"
    machine((9, 0), capability)
    with pytest.raises(SedmetaError, match="name only the other GPUs"):
        choose_accelerator()


@pytest.mark.parametrize(
    ("failure", "message"),
    [(TOO_OLD, "driver is too old.*Update"), ("Error 803: unsupported driver", "Error 803")],
)
def test_a_driver_that_does_not_start_is_refused_until_the_card_is_hidden(
    machine, monkeypatch, failure, message
):
    machine((9, 0), failure=failure)
    with pytest.raises(SedmetaError, match=f"{message}.*CUDA_VISIBLE_DEVICES= "):
        choose_accelerator()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_accelerator() == "cpu"


def test_the_refusal_takes_the_place_of_torchs_warning(machine, monkeypatch, recwarn):
    machine(failure=NO_DRIVER)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn(TOO_OLD, stacklevel=1))
    with pytest.raises(SedmetaError, match="too old"):
        choose_accelerator()
    assert not recwarn


def test_without_a_gpu_only_auto_falls_back(machine):
    machine(failure=NO_DRIVER)
    assert choose_accelerator() == "cpu"
    for asked in ("gpu", "cuda", "tpu", "mps"):
        with pytest.raises(SedmetaError, match="cpu"):
            choose_accelerator(asked)


def test_on_a_mac_one_line_says_that_the_cpu_is_used(machine, monkeypatch):
    machine(failure=NO_DRIVER, mps=True)
    lines = []
    monkeypatch.setattr(logging.getLogger("sedmeta.ops.devices"), "info", lines.append)
    assert choose_accelerator() == "cpu"
    assert lines == ["Using the CPU: Apple's MPS is not supported, because it lacks float64."]
    with pytest.raises(SedmetaError, match="MPS is not supported"):
        choose_accelerator("gpu")


def tf32_switches():
    backends, found = torch.backends, []
    for read in (
        lambda: backends.cudnn.conv.fp32_precision,
        lambda: backends.cudnn.rnn.fp32_precision,
        lambda: backends.cuda.matmul.fp32_precision,
        lambda: backends.mkldnn.matmul.fp32_precision,
        lambda: backends.cudnn.allow_tf32,
        lambda: backends.cuda.matmul.allow_tf32,
        torch.get_float32_matmul_precision,
    ):
        try:
            found.append(read())
        except RuntimeError:
            found.append("contradicts the newer switches")
    return found


@pytest.mark.parametrize(
    "choose",
    [
        lambda: None,
        lambda: torch.set_float32_matmul_precision("high"),
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True),
        lambda: setattr(torch.backends.cudnn, "allow_tf32", False),
        lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
        lambda: setattr(torch.backends.cudnn.conv, "fp32_precision", "ieee"),
        lambda: setattr(torch.backends, "fp32_precision", "tf32"),
    ],
)
def test_exact_float32_turns_tf32_off_and_restores_either_kind_of_switch(choose):
    original = tf32_switches()
    with exact_float32():  # keeps the choice from other tests
        torch.backends.cudnn.allow_tf32 = True
        torch.backends.cuda.matmul.fp32_precision = "none"
        choose()
        chosen = tf32_switches()
        with pytest.raises(KeyError), exact_float32():
            assert tf32_switches() == [*["ieee"] * 4, False, False, "highest"]
            raise KeyError
        restored = tf32_switches()
        torch.backends.fp32_precision = "none"
    assert restored == chosen
    assert tf32_switches() == original
