"""Few-shot training steps and the feature store."""

import torch
from torch import nn

import sedmeta
from sedmeta.audio import LogMel, find_audio
from sedmeta.audio.decoding import Excerpt
from sedmeta.backbones import LastStep
from sedmeta.data.store import FeatureStore
from tests import generated, quick
from tests.benchmarks.rows import DEVICE, ON_GPU, Row, seconds, step_through_fit
from tests.reference import features, maml
from tests.user_backbones import PaperSized


def meta_step(name, ways=5, shots=1, clip_seconds=5, second_order=False, tasks=8, options=None):
    tasks = 50 if ON_GPU else tasks

    def ours(folder):
        episodes = {"data.ways": ways, "data.shots": shots, "data.tasks": tasks}
        others = {"data.seconds": clip_seconds, "model.second_order": second_order}
        return step_through_fit("maml_gb/esc50", folder, episodes | others | (options or {}))

    def baseline(_):
        model = plain_network(ways)
        optimiser = torch.optim.Adam(model.parameters())
        labels = torch.arange(ways, device=DEVICE)
        clips = torch.randn(
            tasks, ways * (shots + 1), 128, 1 + clip_seconds * 16_000 // 512, device=DEVICE
        )
        batch = clips[:, ways:], labels.repeat(shots), clips[:, :ways], labels

        def step():
            with torch.backends.cudnn.flags(enabled=not second_order):
                maml.task_gradients(
                    model, *batch, steps=8, rate=0.4, smoothing=0.1, second_order=second_order
                )
            optimiser.step()

        return seconds(step, repeats=2, warm_up=1)

    def prepare(folder):
        generated.esc50(folder / "data", shots + 2, clip_seconds, training_classes=10)

    return Row(f"{name}, {tasks} tasks", "plain per-task loop", ours, baseline, prepare)


def plain_network(outputs):
    return maml.PlainClassifier(
        PaperSized(), LastStep(), nn.BatchNorm1d(64), nn.Linear(64, outputs)
    ).to(DEVICE)


def embedding_step(name, preset):
    tasks = 50 if ON_GPU else 8

    def baseline(_):
        model, clips = plain_network(64), torch.randn(10 * tasks, 128, 157, device=DEVICE)
        optimiser, labels = (
            torch.optim.Adam(model.parameters()),
            torch.arange(5, device=DEVICE).expand(tasks, 5),
        )

        def step():
            optimiser.zero_grad()
            nn.functional.cross_entropy(
                -(torch.cdist(*model(clips).view(2, tasks, 5, -1)) ** 2), labels
            ).backward()
            optimiser.step()

        return seconds(step, repeats=2, warm_up=1)

    def ours(folder):
        return step_through_fit(preset, folder, {"data.tasks": tasks})

    return Row(
        f"{name} step, {tasks} tasks",
        "plain ProtoNet step",
        ours,
        baseline,
        lambda folder: generated.esc50(folder / "data", 3, 5),
    )


def evaluation(tasks):
    def prepare(folder):
        options = [*quick.FEW_SHOT, "--data.seconds=5", "--data.cache", folder / "cache"]
        sedmeta.fit(
            "maml/esc50",
            folder / "run",
            [*options, "--data.root", generated.esc50(folder / "data", 3, 5)],
        )

    def ours(folder):
        call = sedmeta.evaluate
        return seconds(
            lambda: call(folder / "run", {"data.test_tasks": tasks, "data.cache": folder / "cache"})
        )

    def plain():
        model, labels = plain_network(5), torch.arange(5, device=DEVICE)
        for support, query in torch.randn(tasks, 2, 5, 128, 157, device=DEVICE):
            maml.logits_with_support_statistics(
                model, maml.adapt(model, support, labels, 8, 0.4, 0), support, query
            )

    return Row(
        f"evaluate(), {tasks} MAML tasks",
        "plain per-task loop",
        ours,
        lambda _: seconds(plain),
        prepare,
    )


def feature_store(clips, clip_seconds, rate):
    def ours(folder):
        excerpts = [Excerpt(path) for path in find_audio(folder)]
        return seconds(
            lambda: FeatureStore(LogMel(), clip_seconds, cache=folder / "cache").load(excerpts)
        )

    def baseline(folder):
        return seconds(
            lambda: torch.save(features.of_files(find_audio(folder), rate), folder / "all.pt")
        )

    def prepare(folder):
        content = generated.write_sound(
            folder / "0.wav", seconds=clip_seconds, rate=rate
        ).read_bytes()
        for index in range(1, clips):
            (folder / f"{index}.wav").write_bytes(content)

    name = f"feature store, {clips} clips of {clip_seconds} s at {rate / 1000:g} kHz"
    return Row(name, "plain torchaudio loop", ours, baseline, prepare)


ROWS = [
    meta_step("MAML-GB step"),
    meta_step("MAML-GB step, second order", second_order=True, tasks=2),
    meta_step("MAML-GB step, 3-way 4-shot of 3 s", ways=3, shots=4, clip_seconds=3, tasks=4),
    meta_step(
        "MAML-GB step, user's backbone",
        options={"model.backbone": "tests.user_backbones.PaperSized"},
    ),
    meta_step(
        "Meta-Curvature step", options={"model.curvature": True, "model.inner_rate": 0.01}, tasks=4
    ),
    embedding_step("ProtoNet", "protonet/esc50"),
    embedding_step("SimpleShot", "simpleshot/esc50"),
    evaluation(1000 if ON_GPU else 20),
    feature_store(2000, 5, 44_100),
    feature_store(20_000, 1, 22_050),
]
