"""Detection training steps, metrics and decoding."""

import warnings

import torch
from torch import nn

from sedmeta.algorithms.event_decoding import events_above
from sedmeta.algorithms.smoothing import Smoothing, smoothed
from sedmeta.backbones import CRNN, Conformer
from sedmeta.backbones.detector import Detector
from sedmeta.contracts.batches import MixedClips
from sedmeta.contracts.events import SystemOutput
from sedmeta.corpora.references import write_durations
from sedmeta.corpora.system_outputs import as_annotations, write_frame_scores
from sedmeta.corpora.table_writing import write_event_table
from sedmeta.metrics import official
from sedmeta.metrics.event_f1 import count_events
from sedmeta.metrics.psds import SCENARIOS, psds
from tests import generated
from tests.benchmarks.rows import (
    DEVICE,
    Row,
    command_seconds,
    first_step_seconds,
    seconds,
    step_through_fit,
)
from tests.reference import decoding, mean_teacher


def plain_detector(backbone):
    network = Detector(backbone(), 256 if backbone is CRNN else 144, 10, 0)
    network.backbone.convs = mean_teacher.PlainConvs(network.backbone.convs)
    network.dropout = nn.Dropout(0.5 if backbone is CRNN else 0)
    return network.to(DEVICE)


def training_step(name, preset, backbone, sizes, meta):
    def baseline(_):
        student, teacher = plain_detector(backbone), plain_detector(backbone)
        bands, frames, steps = (128, 626, 156) if backbone is CRNN else (64, 496, 62)
        tensors = (
            torch.rand(sum(sizes), bands, frames),
            torch.rand(sizes[0], steps, 10),
            torch.rand(sizes[1], 10),
        )
        batch = MixedClips(*(tensor.to(DEVICE) for tensor in tensors), sizes)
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
        name,
        "plain autograd, stock layers",
        lambda folder: step_through_fit(preset, folder, {}),
        baseline,
        lambda folder: generated.desed(folder / "data", clips=32, seconds=10),
    )


def both_psds(clips, classes, peer_classes=None):
    """The peer's time and memory grow with the square of the classes, so it may get fewer."""

    def ours(_):
        scores, reference = generated.detection_case(0, clips, 156, classes)
        return seconds(
            lambda: psds(
                SystemOutput(reference.events, scores), reference, list(SCENARIOS.values())
            )
        )

    def baseline(_):
        import sed_scores_eval as tool

        scores, reference = generated.detection_case(
            0, 1168 if peer_classes else clips, 156, peer_classes or classes
        )
        labels = list(range(peer_classes or classes))
        inputs = official.sed_scores_eval_inputs(
            tool, SystemOutput(reference.events, scores), reference, labels
        )
        return seconds(
            lambda: [official.sed_scores_eval_psds(tool, inputs, s) for s in SCENARIOS.values()]
        )

    peer = "sed_scores_eval" + (
        f", on only 1168 clips of {peer_classes} classes" if peer_classes else ""
    )
    return Row(f"PSDS1 and PSDS2, {clips} clips of {classes} classes", peer, ours, baseline)


def event_f1(clips):
    def timed(count):
        scores, reference = generated.detection_case(0, clips, 156, 10)
        found = events_above(smoothed(scores, [Smoothing(3)] * 10), [0.5] * 10)
        with warnings.catch_warnings(action="ignore"):
            return seconds(lambda: count(found, reference), warm_up=1)

    def ours(found, reference):
        return count_events(found, reference.events, 10)

    def peer(found, reference):
        return official._sed_eval_counts(None, found, reference, range(10), ours(found, reference))

    return Row(f"event F1, {clips} clips", "sed_eval", lambda _: timed(ours), lambda _: timed(peer))


def event_decoding(clips, classes):
    def ours(_):
        scores, _ = generated.detection_case(0, clips, 156, classes)
        return seconds(
            lambda: events_above(smoothed(scores, [Smoothing(7)] * classes), [0.5] * classes)
        )

    def baseline(_):
        scores, _ = generated.detection_case(0, clips, 156, classes)
        return seconds(lambda: decoding.events(scores.values.reshape(clips, 156, classes), 7, 0.5))

    return Row(
        f"decoding, {clips} clips of {classes} classes", "plain loop over clips", ours, baseline
    )


def score_command(clips):
    def prepare(folder):
        scores, reference = generated.detection_case(0, clips, 156, 10)
        names = reference.clips, reference.classes
        write_frame_scores(folder / "scores", scores, *names)
        write_event_table(
            folder / "truth.tsv",
            as_annotations(reference.events, *names),
            files=dict.fromkeys(names[0]),
        )
        write_durations(folder / "durations.tsv", reference)

    def timed(scorer):
        tables = "--truth=truth.tsv", "--durations=durations.tsv"
        return lambda folder: command_seconds(
            folder, "score", "scores", *tables, "--scorer", scorer
        )

    return Row(
        f"`score`, {clips} tables of frame scores",
        "`--scorer sed_scores_eval`",
        timed("sedmeta"),
        timed("sed_scores_eval"),
        prepare,
    )


def first_step(clips):
    def prepare(folder):
        generated.desed(folder / "data", clips, seconds=10)
        first_step_seconds("mmt/crnn_cpu", folder, "cache")

    return Row(
        f"`fit` to its first step, {5 * clips} clips in the store",
        "the same with no store",
        lambda folder: first_step_seconds("mmt/crnn_cpu", folder, "cache"),
        lambda folder: first_step_seconds("mmt/crnn_cpu", folder, "empty"),
        prepare,
    )


ROWS = [
    training_step("Mean Teacher step, CRNN", "dcase2021/crnn", CRNN, (12, 12, 24), meta=False),
    training_step("MMT step, CRNN", "mmt/crnn", CRNN, (12, 12, 24), meta=True),
    training_step("MMT step, Conformer", "mmt/conformer", Conformer, (32, 32, 64), meta=True),
    both_psds(1168, 10),
    both_psds(15_000, 400, peer_classes=40),
    event_f1(1168),
    event_decoding(1168, 10),
    event_decoding(500, 400),
    score_command(1168),
    first_step(1000),
]
