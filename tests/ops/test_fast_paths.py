"""Each fast path proves itself, and a faulty one is dropped without harm to the run."""

import functools

import pytest
import torch

from sedmeta.ops import fast_paths
from sedmeta.ops.compiler import has_triton
from tests.emulated_cuda.presets import in_float64, starts
from tests.emulated_cuda.process import counts_in
from tests.ops.faults import plant
from tests.runs.processes import weights

pytestmark = pytest.mark.gpu

PATHS = {
    "maml_gb/esc50": {"cuda_graph", "triton", "vmap"},
    "mmt/crnn": {"cuda_graph", "compile", "triton"},
}
PLAIN = "--model.fast_paths=false"
# Triton's interpreter is slow, so it gets few frames and tasks.
FEW_FRAMES = ["--model.frontend.hop=2000", "--model.frontend.mels=6", "--data.tasks=2"]
FEW_FRAMES += ["--data.ways=2", "--data.test_tasks=2", "--data.validation_tasks=2"]
FEW_FRAMES += ["--model.backbone.pool=1", "--model.backbone.blocks=2"]

FEW_STEPS = ["--model.compile=true", "--model.frontend.hop=1000", "--model.backbone.layers=1"]
FEW_STEPS += ["--data.strong_batch=2", "--data.weak_batch=2", "--data.unlabelled_batch=0"]
FEW_STEPS += ["--model.meta=false"]


@pytest.fixture(scope="module")
def tuned(cuda, fit_command):
    """A preset's command and variables, with all its fast paths on."""
    if not (cuda.emulated or has_triton(torch.device("cuda", 0))):
        pytest.skip("this GPU cannot run Triton")

    def tuned(preset):
        own = FEW_STEPS if preset == "mmt/crnn" else FEW_FRAMES
        command = [*fit_command(preset), *own, "--trainer.max_steps=5", "--data.steps_per_epoch=5"]
        return command, {"TRITON_INTERPRET": 1} if cuda.emulated else {}

    return tuned


@pytest.fixture(scope="module")
def finished(cuda, tmp_path_factory):
    """The results and weights of a command, which is run once."""

    @functools.cache
    def finished(ranks, *command, **variables):
        run = tmp_path_factory.mktemp("reference")
        return train(cuda, ranks, *command, "--out", run, **variables)[0].json, weights(run)

    return finished


def train(cuda, ranks, *command, **settings):
    return [cuda(*command, **settings)] if ranks == 1 else cuda.two_ranks(*command, **settings)


@pytest.mark.parametrize(
    ("path", "preset", "ranks", "kind"),
    [
        ("cuda_graph", "maml_gb/esc50", 1, "exception"),
        ("cuda_graph", "maml_gb/esc50", 2, "wrong value"),
        ("cuda_graph", "mmt/crnn", 1, "wrong value"),
        ("cuda_graph", "mmt/crnn", 2, "exception"),
        ("triton", "maml_gb/esc50", 1, "wrong value"),
        ("triton", "maml_gb/esc50", 1, "exception"),
        ("vmap", "maml_gb/esc50", 1, "exception"),
        ("vmap", "maml_gb/esc50", 2, "wrong value"),
        ("compile", "mmt/crnn", 1, "wrong value"),
        ("compile", "mmt/crnn", 2, "exception"),
    ],
)
def test_a_fault_on_one_rank_drops_the_path_on_all(
    cuda, tuned, finished, path, preset, ranks, kind, tmp_path
):
    command, variables = tuned(preset)
    if path == "triton":  # it runs only in bfloat16, so the reference must round in the same way
        results, expected = finished(ranks, *command, CC="no compiler")
    else:
        command, variables = in_float64(command), {}
        results, expected = finished(1, *command, PLAIN)
    fault = functools.partial(plant, path, kind, ranks - 1)
    outcomes = train(cuda, ranks, *command, "--out", tmp_path, prepare=fault, **variables)
    assert [outcome.status for outcome in outcomes] == [0] * ranks, outcomes[-1].err

    said = "".join(outcome.err for outcome in outcomes)
    [line] = [line for line in said.splitlines() if "Going on without" in line]
    assert ("RuntimeError: planted." if kind == "exception" else "off the plain path") in line
    assert "second line" not in said
    record = starts(tmp_path)[0]["fast_paths"]
    assert record.pop(path).startswith("dropped: it failed on rank 1" if ranks > 1 else "dropped: ")
    assert set(record.values()) <= {"used"}
    if cuda.emulated or path != "triton":  # a real GPU does not repeat its bfloat16 sums
        assert outcomes[0].json == pytest.approx(results, abs=1e-6)
        torch.testing.assert_close(weights(tmp_path), expected, atol=1e-7, rtol=0)


def pass_every_check_untried():
    fast_paths._compare = lambda *_: (None, 0.0)


@pytest.mark.parametrize("preset", PATHS)
def test_every_path_passes_its_check_which_changes_no_result(cuda, tuned, preset, tmp_path):
    """With dropout and batch norm, whose generators and statistics a check could disturb."""
    (command, variables), run, untried = tuned(preset), tmp_path / "run", tmp_path / "untried"
    results = cuda(*command, "--out", run, **variables).json
    assert starts(run)[0]["fast_paths"] == dict.fromkeys(PATHS[preset], "used")
    if cuda.emulated:
        outcome = cuda(*command, "--out", untried, prepare=pass_every_check_untried, **variables)
        assert outcome.json == results
        torch.testing.assert_close(weights(run), weights(untried), atol=0, rtol=0)


def break_every_path():
    for path in set.union(*PATHS.values()):
        plant(path, "exception")


@pytest.mark.parametrize("preset", PATHS)
def test_one_option_turns_them_all_off(cuda, tuned, preset, tmp_path):
    command, variables = tuned(preset)
    outcome = cuda(*command, "--out", tmp_path, PLAIN, prepare=break_every_path, **variables)
    assert outcome.json
    assert "Going on without" not in outcome.err
    assert starts(tmp_path)[0]["fast_paths"] == {}
    assert set(counts_in(outcome.err)) <= {"operations", "TF32 operations"}
