"""What earlier releases stored. Each run is there twice: stopped at step 3, and finished."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import sedmeta as package
from sedmeta.runs.folder import read_history
from tests.checkpoints import corpora

STORED = Path(__file__).parent / "stored"
RUNS = sorted(path.name for path in STORED.iterdir() if path.is_dir())


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("stored/*.ckpt")), ids=lambda path: path.stem
)
def test_checkpoints_of_released_formats_open_and_give_what_they_gave(path):
    """Each holds its network's output for this input, as it was when it was written."""
    model, features = (
        package.load_model(path),
        torch.linspace(-60, 20, 2 * 8 * 16).sin().view(2, 8, 16) * 20,
    )
    if model.task == "event detection":
        output = model(features)
    else:
        output = model.adapt(features[None], torch.arange(2), 2)(features[None].flip(-1))
    torch.testing.assert_close(output, torch.load(path)["output"], atol=1e-4, rtol=1e-3)


@pytest.fixture(params=RUNS)
def stored(request, tmp_path):
    """A copy of a stored pair of runs, and the option that names its data."""
    write = corpora.write_recordings if "mmt" in request.param else corpora.write_clips
    return shutil.copytree(
        STORED / request.param, tmp_path / "runs"
    ), f"--data.root={write(tmp_path / 'data')}"


def test_a_finished_run_tests_to_its_figures_reports_and_trains_on(sedmeta, stored):
    run, data = stored[0] / "finished", stored[1]
    figures = json.loads((run / "metrics.json").read_text())
    tested = sedmeta("test", run, data).json
    assert {name: tested[name] for name in figures} == pytest.approx(figures, abs=1e-6)
    assert sedmeta("report", run, "--out", run.with_name("report")).status == 0
    command = "fit", run / "config.yaml", "--out", run, data
    assert sedmeta(*command).json == figures
    assert "model.accumulate was 1" in sedmeta(*command, "--model.accumulate=2").refusal
    assert "Took from" in sedmeta(*command, "--init_from", run, "--out", run.with_name("warm")).err
    assert "Resuming at step 6" in sedmeta(*command, "--trainer.max_steps=7").err
    assert json.loads((run / "metrics_step6.json").read_text()) == figures


def test_a_stopped_run_ends_where_it_would_have(sedmeta, stored):
    (finished, stopped), data = sorted(stored[0].iterdir()), stored[1]
    outcome = sedmeta("fit", stopped / "config.yaml", "--out", stopped, data)
    assert "Resuming at step 3" in outcome.err
    figures = json.loads((finished / "metrics.json").read_text())
    assert {name: outcome.json[name] for name in figures} == pytest.approx(figures, abs=1e-6)
    now, then = (package.load_model(run / "checkpoints/last.ckpt") for run in (stopped, finished))
    # Another processor may round a stored feature the other way.
    torch.testing.assert_close(now.state_dict(), then.state_dict(), atol=2e-4, rtol=1e-3)
    now, then = (read_history(run / "metrics.csv") for run in (stopped, finished))
    for step, row in then.items():
        assert {name: now[step][name] for name in row} == pytest.approx(row, rel=1e-2, abs=1e-5)
