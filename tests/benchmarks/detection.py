"""Training and testing the detectors."""

from functools import partial
from pathlib import Path

import torch

import sedmeta
from sedmeta.backbones import CRNN, Conformer
from sedmeta.core.batches import MixedClips
from tests import generated, quick
from tests.benchmarks import peers
from tests.benchmarks.rows import DEVICE, Row, command, script, seconds
from tests.benchmarks.training import StepTimer, through_fit
from tests.reference import inference, mean_teacher, networks
from tests.user_backbones import Strided

CRNN_SHAPE, CONFORMER_SHAPE = (128, 626, 156), (64, 496, 62)  # bands, frames and steps


def write_corpus(classes):
    root = generated.desed(Path("data"), clips=32, seconds=10)
    table = root / "metadata/train/weak.tsv"
    more = "".join(f",class_{label}" for label in range(3, classes))
    table.write_text(table.read_text().rstrip() + more + "\n")


def training_step(
    name, preset, network=networks.detector, shape=CRNN_SHAPE, share=12, classes=10, **extras
):
    """`share` is a quarter of the batch. `extras` are `options` for `fit`, and `peers`."""
    method = preset.partition("/")[0]
    meta, consistency = method in ("mmt", "meta"), method not in ("meta", "supervised")
    sizes, (bands, frames, steps) = (share, share, 2 * share * consistency), shape
    batch_sizes = {"data.strong_batch": share, "data.weak_batch": share}
    options = batch_sizes | {"data.unlabelled_batch": 2 * share} | extras.get("options", {})

    def plain():
        student = network(classes=classes)
        teacher = network(classes=classes) if consistency else None
        shapes = (sum(sizes), bands, frames), (share, steps, classes), (share, classes)
        batch = MixedClips(*(torch.rand(shape, device=DEVICE) for shape in shapes), sizes)
        optimiser = torch.optim.Adam(student.parameters())
        switches = {"meta": meta, "second_order": True, "joint_pass": True}

        def step():
            optimiser.zero_grad()
            mean_teacher.total_loss(
                student, teacher, batch, **switches, rate=1e-3, weights=(1, 1, 2)
            ).backward()
            optimiser.step()

        return seconds(step, warm_up=1)

    return Row(
        f"{name}, {sum(sizes)} clips",
        lambda: through_fit(StepTimer, preset, options),
        {"plain autograd": plain} | extras.get("peers", {}),
        lambda: write_corpus(classes),
    )


def conformer(classes):
    return networks.detector(Conformer(), 144, classes, 0)


def dynamic_crnn(classes):
    widths = 32, 64, 128, 256, 256, 256, 256
    return networks.detector(CRNN(widths, hidden=256, kernels=4), 512, classes)


def users_detector(classes):
    return networks.detector(Strided(), 128, classes)


def train_briefly(clips=7):
    """A full-size CRNN in `run`."""
    root = generated.desed(Path("data"), clips, seconds=10)
    options = [*quick.DETECTION, "--data.seconds=10", "--trainer.max_steps=1", "--data.root", root]
    sedmeta.fit("dcase2021/crnn", "run", [*options, "--trainer.limit_val_batches=1"])


def evaluation(clips):
    return Row(
        f"`test`, CRNN, {clips} clips",
        lambda: seconds(command, "test", "run"),
        {
            "plain script, with sed_scores_eval": lambda: seconds(
                script, inference.score_detector, "data"
            )
        },
        lambda: train_briefly(clips),
    )


conformer_step = partial(training_step, network=conformer, shape=CONFORMER_SHAPE, share=32)
users_step = partial(
    training_step,
    network=users_detector,
    options={"model.backbone": "tests.user_backbones.Strided"},
)
ROWS = [
    training_step("Mean Teacher step, CRNN", "dcase2021/crnn", peers=peers.dcase_step()),
    training_step("MMT step, CRNN", "mmt/crnn"),
    training_step("Meta step, CRNN", "meta/crnn"),
    training_step("supervised step, CRNN", "supervised/crnn"),
    training_step("MMT step, CRNN, 400 classes", "mmt/crnn", share=3, classes=400),
    conformer_step("Mean Teacher step, Conformer", "mean_teacher/conformer"),
    conformer_step("MMT step, Conformer", "mmt/conformer"),
    users_step("Mean Teacher step, user's backbone", "mean_teacher/crnn"),
    users_step("MMT step, user's backbone", "mmt/crnn"),
    training_step("best/desed step", "best/desed", dynamic_crnn, share=3),
    evaluation(692),
]
