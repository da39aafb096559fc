"""Parts that label only some of the classes, from their tables to the losses and the scores."""

import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from sedmeta.algorithms.losses import frame_errors, tag_errors
from sedmeta.core.errors import SedmetaError
from sedmeta.corpora.detection.labelled_classes import read_labelled_classes
from tests import quick
from tests.data.test_mixed_batches import set_up

HEADER = "filename\tevent_labels\n"
OTHERS = "high_warble,mid_pulses,shrill_hiss"


def mask(folder, rows, marked=(), notes=None):
    (folder / "strong_labelled_classes.tsv").write_text(HEADER + rows)
    clips, note = ["a/1.wav", "a/2.wav", "b/3.wav"], ([] if notes is None else notes).append
    return read_labelled_classes(folder / "strong.tsv", clips, ["cat", "dog"], marked, note)


def test_the_closest_row_counts(tmp_path):
    assert mask(tmp_path, "a/*\tDog\n").tolist() == [[0, 1], [0, 1], [1, 1]]
    assert mask(tmp_path, "2\t\na/*\tdog\n*\tcat\n").tolist() == [[0, 1], [0, 0], [1, 0]]
    assert mask(tmp_path, "*\tcat,dog\n") is None


def test_mistakes_in_the_list_are_named(tmp_path):
    mask(tmp_path, "*\tcat,dogs\nc/*\tcat\n", notes=(notes := []))
    assert "1 rows are for no clip (c/*)" in notes[-1]
    assert "Did you mean dog?" in notes[-1]
    with pytest.raises(SedmetaError, match=r"b/3\.wav: dog"):
        mask(tmp_path, "*\tcat\n", [(2, 1)])
    with pytest.raises(SedmetaError, match="none of the clips"):
        mask(tmp_path, "c/*\tcat\n")


@pytest.mark.parametrize("loss", [None, torch.nn.BCEWithLogitsLoss()])
def test_an_unlabelled_class_adds_no_loss_and_no_gradient(loss):
    logits = torch.linspace(-2, 2, 6, dtype=torch.float64).view(2, 3).requires_grad_()
    targets = torch.tensor([[1, torch.nan, 0], [torch.nan, 0.5, 1]], dtype=torch.float64)
    known = targets.isfinite()
    expected = F.binary_cross_entropy_with_logits(logits[known], targets[known]) * 4 / 6
    frames = frame_errors(logits[:, None], targets[:, None], loss)
    for errors in frames, tag_errors(logits.sigmoid(), targets, loss):
        torch.testing.assert_close(errors.mean(), expected)
        torch.testing.assert_close(
            *(
                torch.autograd.grad(own, logits, retain_graph=True)
                for own in (errors.mean(), expected)
            )
        )


@pytest.fixture
def partly(recordings, tmp_path):
    """Clips 0 to 2 of each part are not labelled for low_tone, nor is any weak clip."""
    root = shutil.copytree(recordings, tmp_path / "partly")
    for part in ("strong", "validation", "test", "weak"):
        names = ("",) if part == "weak" else ("0.", "1.", "2.")
        lines = (root / f"{part}.tsv").read_text().splitlines()
        lines = [
            line.split("\t")[0] + "\t" * line.count("\t")
            if line.startswith(names) and "low_tone" in line
            else line
            for line in lines
        ]
        (root / f"{part}.tsv").write_text("\n".join(lines))
        rows = "".join(f"{name}*\t{OTHERS}\n" for name in names)
        (root / f"{part}_labelled_classes.tsv").write_text(HEADER + rows)
    return root


def test_batches_carry_the_mask(partly):
    data = set_up(partly, mixup=0.0, time_shift=0.2)
    batch, fingerprint = data.training_batch(0), data.summary().fingerprint
    assert batch.frame_targets.isnan().float().mean(1).sum(0).tolist() == [0, 3, 0, 0]
    assert batch.clip_targets.isnan().float().mean(0).tolist() == [0, 1, 0, 0]
    (partly / "strong_labelled_classes.tsv").unlink()
    assert set_up(partly).summary().fingerprint != fingerprint


def test_a_run_trains_on_it_and_score_agrees_with_its_test(sedmeta, partly, tmp_path):
    run = tmp_path / "run"
    outcome = sedmeta("fit", "mmt/demo", "--data.root", partly, "--out", run, *quick.DETECTION)
    assert "3 clips are labelled for only some classes" in outcome.err
    assert np.isfinite(list(outcome.json.values())).all()
    command = "score", run / "test", "--truth", run / "test/truth.tsv", "--json"
    command += "--durations", run / "test/durations.tsv"
    assert sedmeta(*command).json == pytest.approx(outcome.json, abs=1e-6)
    assert "only some classes" in sedmeta(*command, "--scorer=sed_scores_eval").refusal
    (run / "test/truth_labelled_classes.tsv").unlink()
    assert sedmeta(*command).json != pytest.approx(outcome.json, abs=1e-6)
