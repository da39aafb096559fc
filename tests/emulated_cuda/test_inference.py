"""`detect`, `classify` and `find` on CUDA, and on cards that torch cannot use."""

import csv

import numpy as np
import pytest

import sedmeta as package
from sedmeta.tables.events import read_event_table
from tests import quick
from tests.emulated_cuda.process import counts_in
from tests.generated import write_calls

pytestmark = pytest.mark.gpu

ON_CPU = "--trainer.accelerator=cpu"


@pytest.fixture(scope="module")
def classifier(class_folders, tmp_path_factory):
    run = tmp_path_factory.mktemp("classifier")
    package.fit("maml_gb/demo", run, [f"--data.root={class_folders}", *quick.SMALL_MAML, ON_CPU])
    return run


@pytest.fixture(scope="module")
def detector(recordings, tmp_path_factory):
    run = tmp_path_factory.mktemp("detector")
    package.fit("mmt/demo", run, [f"--data.root={recordings}", *quick.DETECTION, ON_CPU])
    return run


def succeeded_on(cuda, outcome):
    assert outcome.status == 0, outcome.err
    assert not cuda.emulated or counts_in(outcome.err)["operations"] > 0
    return outcome


def test_detect_gives_the_scores_of_test_with_no_tf32(cuda, detector, recordings, tmp_path):
    tested = cuda("test", detector, "--out", tmp_path / "tested")
    files = ["--scores", tmp_path / "scores", "--out", tmp_path / "found.csv"]
    detected = cuda("detect", detector, recordings / "test", *files)
    for outcome in (tested, detected):
        assert "TF32 operations" not in counts_in(succeeded_on(cuda, outcome).err)
    expected = sorted((tmp_path / "tested/scores").iterdir())
    assert expected
    for path in expected:
        scores = np.loadtxt(tmp_path / "scores" / path.name, skiprows=1)
        np.testing.assert_allclose(scores, np.loadtxt(path, skiprows=1), atol=2e-5)


def test_classify_agrees_with_the_cpu(cuda, classifier, class_folders):
    command = ["classify", classifier, class_folders / "low_tone", "--support", class_folders]
    on_gpu, on_cpu = (
        [float(row["confidence"]) for row in csv.DictReader(outcome.out.splitlines())]
        for outcome in (succeeded_on(cuda, cuda(*command)), cuda(*command, CUDA_VISIBLE_DEVICES=""))
    )
    assert on_gpu == pytest.approx(on_cpu, abs=0.02)
    assert len(on_gpu) == len(list((class_folders / "low_tone").iterdir()))


def test_find_with_a_trained_encoder(cuda, classifier, tmp_path):
    calls = write_calls(tmp_path / "a.wav", count=8)
    (tmp_path / "a.txt").write_text("".join(f"{a}\t{b}\tcall\n" for a, b in calls[:5]))
    files = [tmp_path / "a.wav", "--examples", tmp_path / "a.txt", "--out", tmp_path / "found.csv"]
    succeeded_on(cuda, cuda("find", *files, "--run", classifier))
    found = [event[1:3] for event in read_event_table(tmp_path / "found.csv").events]
    np.testing.assert_allclose(found[-3:], calls[5:], atol=0.05)


@pytest.mark.parametrize(
    ("card", "cause"), [("V100", "no kernels for the Emulated V100"), ("old driver", "too old")]
)
def test_a_gpu_that_torch_cannot_use_gets_one_message_whose_remedy_works(
    cuda, detector, recordings, card, cause, tmp_path
):
    if not cuda.emulated:
        pytest.skip("needs the emulated card")
    for command in (
        ["detect", detector, recordings / "test", "--out", tmp_path / "found.csv"],
        ["test", detector],
        ["fit", "mmt/demo", "--out", tmp_path / "run", "--data.root", recordings, *quick.DETECTION],
    ):
        message = cuda(*command, EMULATED_CARD=card).refusal
        assert cause in message
        assert "put CUDA_VISIBLE_DEVICES= before the command" in message
        assert cuda(*command, EMULATED_CARD=card, CUDA_VISIBLE_DEVICES="").status == 0
