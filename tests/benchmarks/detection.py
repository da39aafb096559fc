"""Training and testing the detectors."""

from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F

import sedmeta
from sedmeta.backbones import CRNN, Conformer, DilatedCNN
from sedmeta.core.batches import MixedClips
from tests import generated, quick
from tests.benchmarks import peers
from tests.benchmarks.rows import DEVICE, ON_GPU, Row, command, script, seconds
from tests.benchmarks.training import in_each_precision, step_row
from tests.reference import inference, mean_teacher, networks
from tests.user_backbones import Strided

CRNN_SHAPE, CONFORMER_SHAPE = (128, 626, 156), (64, 496, 62)  # bands, frames and steps


def write_corpus(classes):
    root = generated.desed(Path("data"), clips=32, seconds=10)
    table = root / "metadata/train/weak.tsv"
    more = "".join(f",class_{label}" for label in range(3, classes))
    table.write_text(table.read_text().rstrip() + more + "\n")


@torch.no_grad()
def follow(teacher, student):
    torch._foreach_lerp_(list(teacher.parameters()), list(student.parameters()), 0.001)


def training_step(
    name,
    preset,
    network=networks.detector,
    shape=CRNN_SHAPE,
    share=12,
    classes=10,
    options=None,
    **row,
):
    """`share` is a quarter of the batch."""
    method = preset.partition("/")[0]
    meta, consistency = method in ("mmt", "meta"), method not in ("meta", "supervised")
    sizes, (bands, frames, steps) = (share, share, 2 * share * consistency), shape
    batch_sizes = {"data.strong_batch": share, "data.weak_batch": share}
    options = batch_sizes | {"data.unlabelled_batch": 2 * share} | (options or {})

    def plain(bfloat16):
        student, teacher = (network(classes=classes, bfloat16=bfloat16) for _ in range(2))
        shapes = (sum(sizes), bands, frames), (share, steps, classes), (share, classes)
        batch = MixedClips(*(torch.rand(shape, device=DEVICE) for shape in shapes), sizes)
        optimiser = torch.optim.Adam(student.parameters())
        switches = {"meta": meta, "second_order": True, "joint_pass": True}

        def step():
            optimiser.zero_grad()
            mean_teacher.total_loss(
                student,
                teacher if consistency else None,
                batch,
                **switches,
                rate=1e-3,
                weights=(1, 1, 2),
            ).backward()
            optimiser.step()
            if consistency:
                follow(teacher, student)

        return seconds(step, warm_up=1)

    return step_row(
        f"{name}, {sum(sizes)} clips", preset, options, plain, lambda: write_corpus(classes), **row
    )


def self_training_step(preset, clips, **sizes):
    """Once the teacher has started to label. The plain step neither augments nor mixes."""

    def dilated_cnn(bfloat16):
        backbone = DilatedCNN(**sizes)
        width = backbone(torch.rand(1, 64, 313)).shape[-1]
        return networks.detector(backbone, width, dropout=0.1, bfloat16=bfloat16)

    def plain(bfloat16):
        features = torch.rand(clips, 64, 313, device=DEVICE)
        student, teacher = dilated_cnn(bfloat16), dilated_cnn(bfloat16).eval()
        optimiser = torch.optim.AdamW(student.parameters(), fused=not ON_GPU)

        def step():
            optimiser.zero_grad()
            with torch.no_grad():
                _, *targets = teacher(features)
            _, *scores = student(features)
            sum(
                map(F.binary_cross_entropy, scores, map(torch.round, targets), strict=True)
            ).backward()
            optimiser.step()
            follow(teacher, student)

        return seconds(step, warm_up=2)

    start = {"model.self_training.start": 1e-6}
    name = f"{preset} step, {clips} clips"
    return step_row(name, preset, start, plain, lambda: write_corpus(10), headline=True)


def conformer(classes, bfloat16):
    return networks.detector(Conformer(), 144, classes, 0, bfloat16)


def dynamic_crnn(classes, bfloat16):
    widths = 32, 64, 128, 256, 256, 256, 256
    return networks.detector(CRNN(widths, hidden=256, kernels=4), 512, classes, 0.5, bfloat16)


def users_detector(classes, bfloat16):
    return networks.detector(Strided(), 128, classes, 0.5, bfloat16)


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
    *in_each_precision(
        training_step, "Mean Teacher step, CRNN", "dcase2021/crnn", peers=peers.dcase_step()
    ),
    *in_each_precision(training_step, "MMT step, CRNN", "mmt/crnn"),
    training_step("Meta step, CRNN", "meta/crnn"),
    training_step("supervised step, CRNN", "supervised/crnn"),
    training_step("MMT step, CRNN, 400 classes", "mmt/crnn", share=3, classes=400),
    conformer_step("Mean Teacher step, Conformer", "mean_teacher/conformer"),
    conformer_step("MMT step, Conformer", "mmt/conformer"),
    users_step("Mean Teacher step, user's backbone", "mean_teacher/crnn", headline=True),
    users_step("MMT step, user's backbone", "mmt/crnn"),
    training_step("best/desed step", "best/desed", dynamic_crnn, share=3),
    self_training_step(
        "best/mmt", 72, widths=(32, 64, 128, 256), width=192, dilations=(1, 2, 4, 8, 1, 2)
    )
    if ON_GPU
    else self_training_step("best/mmt_cpu", 18),
    evaluation(692),
]
