import re

import pytest
import torch

import sedmeta as package
from sedmeta.diagnostics import device as checking
from sedmeta.diagnostics import device_ranks
from tests.diagnostics.small_check import shrink_the_networks
from tests.ops.faults import plant
from tests.runs.processes import finish, start

PRESETS = ("maml_gb/esc50", "mmt/crnn")
STEP = r"[\d.]+ ms a step"


def rows(text):
    return dict(re.findall(r"^(\S.*?)  +(.+)$", text, re.MULTILINE))


def test_on_a_cpu_both_steps_are_timed_and_the_rest_is_explained(monkeypatch):
    monkeypatch.setattr(checking, "choose_accelerator", lambda: "cpu")
    before = torch.get_rng_state()
    report = package.check_device()
    assert not report.problems
    found = rows(str(report))
    assert found["torch"].startswith(torch.__version__)
    for preset in PRESETS:
        assert re.match(rf"{STEP}, [\d.]+ GiB", found[preset])
        assert re.match(STEP, found[f"{preset} without fast paths"])
        assert found[f"{preset}, cuda_graph"] == "not tried, as it needs a GPU"
    assert found["maml_gb/esc50, vmap"].startswith("agrees ")
    assert torch.equal(torch.get_rng_state(), before)


def fail_in_two_ways():
    from sedmeta.methods import MetaMeanTeacher

    shrink_the_networks()
    plant("cuda_graph", "wrong value")
    MetaMeanTeacher.gradient = lambda *_: 1 / 0


@pytest.mark.gpu
def test_a_dropped_path_and_a_step_that_fails_are_reported(cuda):
    outcome = cuda("check", "--device", prepare=fail_in_two_ways, CUDA_VISIBLE_DEVICES=0)
    assert outcome.status == 1, outcome.err
    assert rows(outcome.out)["maml_gb/esc50, cuda_graph"].endswith("off the plain path")
    assert "note: maml_gb/esc50 will train without cuda_graph" in outcome.out
    assert "problem: mmt/crnn raised ZeroDivisionError" in outcome.out


@pytest.mark.gpu
def test_each_card_is_tried_and_nccl_between_them(cuda):
    emulation = {"launcher": ("-m", "tests.diagnostics.small_check"), "CUDA_VISIBLE_DEVICES": "0,1"}
    outcome = finish(start("check", "--device", **emulation if cuda.emulated else {}))
    assert outcome.status == 0, outcome.out + outcome.err
    found, count = rows(outcome.out), torch.cuda.device_count() or 2
    assert "dropped" not in outcome.out
    for preset in PRESETS:
        assert found[f"{preset}, cuda_graph"].startswith("agrees ")
        assert count == 1 or re.match(STEP, found[f"{preset} on {count} GPUs"])
    assert count == 1 or "summed rightly" in found[f"NCCL on {count} GPUs"]


@pytest.mark.gpu
def test_a_card_without_kernels_is_reported_with_the_versions(cuda):
    if not cuda.emulated:
        pytest.skip("needs the emulated card")
    outcome = cuda("check", "--device", EMULATED_CARD="V100")
    assert outcome.status == 1
    assert "torch" in rows(outcome.out)
    assert "no kernels for the Emulated V100" in outcome.out


@pytest.mark.parametrize(
    ("code", "limit", "message"),
    [
        ("time.sleep(999)", 0, "had not finished"),
        ("sys.exit('no route') if os.environ['RANK'] == '1' else time.sleep(999)", 300, "no route"),
    ],
)
def test_ranks_that_hang_or_fail_are_ended_and_named(code, limit, message, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["sedmeta", "check", "--device"])
    monkeypatch.setattr("sys.orig_argv", ["python", "-c", f"import os, sys, time; {code}"])
    monkeypatch.setattr(device_ranks, "_TIME_LIMIT", limit)
    assert message in device_ranks.run_ranks(2, tmp_path)


def test_only_one_thing_is_checked_at_a_time(sedmeta, tmp_path):
    assert "Name one thing" in sedmeta("check", tmp_path, "--device").refusal
