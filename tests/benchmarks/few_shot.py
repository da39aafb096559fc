"""Training and testing the few-shot methods."""

from pathlib import Path

import torch
from torch import nn

import sedmeta
from sedmeta.backbones import DeepCNN, MeanMaxPooling
from tests import generated, quick
from tests.benchmarks import peers
from tests.benchmarks.rows import DEVICE, ON_GPU, Row, call, command, script, seconds, title
from tests.benchmarks.training import StepTimer, through_fit
from tests.reference import inference, maml, networks
from tests.user_backbones import PaperSized, Strided


def meta_step(name, ways=5, shots=1, length=5, tasks=8, second_order=False, options=None, own=None):
    """`own` is a user's backbone, for both sides."""
    tasks = 50 if ON_GPU else tasks
    episodes = {"data.ways": ways, "data.shots": shots, "data.tasks": tasks, "data.seconds": length}
    settings = episodes | {"model.second_order": second_order} | (options or {})
    if own:
        settings["model.backbone"] = f"{own.__module__}.{own.__name__}"
    is_the_papers = (ways, shots, length, options, own) == (5, 1, 5, None, None)

    def plain():
        model, labels = (
            networks.classifier(ways, own or PaperSized),
            torch.arange(ways, device=DEVICE),
        )
        optimiser, frames = torch.optim.Adam(model.parameters()), 1 + length * 16_000 // 512

        def step(count):
            clips = torch.randn(count, ways * (shots + 1), 128, frames, device=DEVICE)
            batch = clips[:, ways:], labels.repeat(shots), clips[:, :ways], labels
            with torch.backends.cudnn.flags(enabled=not second_order):
                maml.task_gradients(
                    model, *batch, steps=8, rate=0.4, smoothing=0.1, second_order=second_order
                )
            optimiser.step()

        step(1)
        return seconds(step, tasks)

    return Row(
        f"{name}, {tasks} task{'s' * (tasks > 1)}",
        lambda: through_fit(StepTimer, "maml_gb/esc50", settings),
        {"plain per-task loop": plain}
        | (peers.metaaudio_maml(tasks, second_order=second_order) if is_the_papers else {}),
        lambda: generated.esc50(Path("data"), shots + 2, length, training_classes=max(10, ways)),
    )


def deep_cnn(outputs):
    parts = DeepCNN([48, 96, 192, 384], 3), MeanMaxPooling(), nn.BatchNorm1d(672)
    return maml.PlainClassifier(*parts, nn.Linear(672, outputs)).to(DEVICE)


def embedding_step(name, preset, options=None, network=networks.classifier, classes=7, tasks=8):
    tasks = 50 if ON_GPU else tasks

    def plain():
        model, clips = network(64), torch.randn(10 * tasks, 128, 157, device=DEVICE)
        optimiser = torch.optim.Adam(model.parameters())
        labels = torch.arange(5, device=DEVICE).expand(tasks, 5)

        def step():
            optimiser.zero_grad()
            distances = torch.cdist(*model(clips).view(2, tasks, 5, -1)) ** 2
            nn.functional.cross_entropy(-distances, labels).backward()
            optimiser.step()

        return seconds(step, warm_up=1)

    return Row(
        f"{name}, {tasks} tasks",
        lambda: through_fit(StepTimer, preset, {"data.tasks": tasks} | (options or {})),
        {"plain ProtoNet step": plain}
        | (peers.metaaudio_protonet(tasks) if preset.startswith("protonet") else {}),
        lambda: generated.esc50(Path("data"), 3, 5, training_classes=classes),
    )


def evaluation(name, preset, plain, tasks, as_command=False, others=None):
    def prepare():
        root = generated.esc50(Path("data"), 40, 5)
        sedmeta.fit(preset, "run", [*quick.FEW_SHOT, "--data.seconds=5", "--data.root", root])

    def ours():
        if as_command:
            return seconds(command, "test", "run", f"--data.test_tasks={tasks}")
        return seconds(sedmeta.evaluate, "run", {"data.test_tasks": tasks})

    return Row(
        f"{title('test' if as_command else 'evaluate', as_command)}, {tasks} {name} tasks",
        ours,
        {"plain per-task loop": lambda: seconds(script if as_command else call, plain, tasks)}
        | (others or {}),
        prepare,
    )


_SCALE = 20 if ON_GPU else 1
ROWS = [
    meta_step("MAML-GB step"),
    meta_step("MAML-GB step, second order", second_order=True, tasks=2),
    meta_step("MAML-GB step, 3-way 4-shot of 3 s", ways=3, shots=4, length=3, tasks=4),
    meta_step("MAML-GB step, 10-way 1-shot of 10 s", ways=10, length=10, tasks=1),
    meta_step("MAML-GB step, user's backbone", own=PaperSized),
    meta_step(
        "MAML-GB step, user's backbone, second order", own=PaperSized, second_order=True, tasks=2
    ),
    meta_step("MAML-GB step, user's small GRU backbone", own=Strided),
    meta_step(
        "Meta-Curvature step", tasks=4, options={"model.curvature": True, "model.inner_rate": 0.01}
    ),
    embedding_step("ProtoNet step", "protonet/esc50"),
    embedding_step("SimpleShot step, 400 classes", "simpleshot/esc50", classes=400, tasks=50),
    embedding_step("Meta-Baseline step", "meta_baseline/esc50", {"model.pretraining": 0}),
    embedding_step("best/esc50 step", "best/esc50", network=deep_cnn),
    evaluation(
        "MAML",
        "maml/esc50",
        inference.score_maml_tasks,
        20 * _SCALE,
        others=peers.metaaudio_maml(20 * _SCALE, train=False),
    ),
    evaluation("MAML", "maml/esc50", inference.score_maml_tasks, 100 * _SCALE, as_command=True),
    evaluation("ProtoNet", "protonet/esc50", inference.score_prototype_tasks, 200 * _SCALE),
]
