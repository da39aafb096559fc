"""Training and testing the few-shot methods."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

import sedmeta
from sedmeta.backbones import DeepCNN, MeanMaxPooling
from tests import generated, quick
from tests.benchmarks import peers
from tests.benchmarks.rows import DEVICE, ON_GPU, Row, call, command, script, seconds, title
from tests.benchmarks.training import MamlStepTimer, in_each_precision, step_row
from tests.reference import inference, maml, networks
from tests.reference.mean_teacher import twice_differentiable
from tests.user_backbones import PaperSized, Strided


def meta_step(
    name, ways=5, shots=1, length=5, tasks=8, second_order=False, options=None, own=None, **row
):
    """`own` is a user's backbone, for both sides."""
    tasks = 50 if ON_GPU else tasks
    episodes = {"data.ways": ways, "data.shots": shots, "data.tasks": tasks, "data.seconds": length}
    settings = episodes | {"model.second_order": second_order} | (options or {})
    if own:
        settings["model.backbone"] = f"{own.__module__}.{own.__name__}"

    def plain(bfloat16):
        model = networks.classifier(ways, own or PaperSized, bfloat16=bfloat16)
        labels = torch.arange(ways, device=DEVICE)
        optimiser, frames = torch.optim.Adam(model.parameters()), 1 + length * 16_000 // 512
        clips = torch.randn(tasks, ways * (shots + 1), 128, frames, device=DEVICE)

        def step(count):
            batch = clips[:count, ways:], labels.repeat(shots), clips[:count, :ways], labels
            with twice_differentiable(model) if second_order else nullcontext():
                maml.task_gradients(
                    model, *batch, steps=8, rate=0.4, smoothing=0.1, second_order=second_order
                )
            optimiser.step()

        step(1)
        return seconds(step, tasks)

    return step_row(
        f"{name}, {tasks} task{'s' * (tasks > 1)}",
        "maml_gb/esc50",
        settings,
        plain,
        lambda: generated.esc50(Path("data"), shots + 2, length, training_classes=max(10, ways)),
        **row,
    )


def deep_cnn(widths):
    return partial(
        networks.classifier, backbone=partial(DeepCNN, widths, 3), pooling=MeanMaxPooling
    )


def embedding_step(
    name,
    preset,
    options=None,
    network=networks.classifier,
    classes=7,
    tasks=8,
    shape=(128, 157),
    **row,
):
    """The presets of SimpleShot and of `best/` learn to tell all the training classes apart."""
    tasks, episodic = 50 if ON_GPU else tasks, preset.startswith(("protonet", "meta_baseline"))

    def plain(bfloat16):
        model = network(64 if episodic else classes, bfloat16=bfloat16)
        clips = torch.randn(10 * tasks, *shape, device=DEVICE)
        optimiser = torch.optim.Adam(model.parameters())
        labels = torch.arange(5, device=DEVICE).expand(tasks, 5)

        def step():
            optimiser.zero_grad()
            if episodic:
                distances = torch.cdist(*model(clips).view(2, tasks, 5, -1)) ** 2
                F.cross_entropy(-distances, labels).backward()
            else:
                F.cross_entropy(model(clips), labels.flatten().repeat(2)).backward()
            optimiser.step()

        return seconds(step, warm_up=2)

    stage = "stages.classifier." * preset.startswith("best/maml_gb")
    return step_row(
        f"{name}, {10 * tasks} clips",
        preset,
        {f"{stage}data.tasks": tasks} | (options or {}),
        plain,
        lambda: generated.esc50(Path("data"), 3, 5, training_classes=classes),
        **row,
    )


def head_step(preset, widths, tasks):
    """The second stage of `best/maml_gb`: the inner steps change a cosine head alone."""

    def plain(bfloat16):
        model = deep_cnn(widths)(1, bfloat16=bfloat16).eval()
        model.linear, labels = nn.Identity(), torch.arange(5, device=DEVICE)
        optimiser = torch.optim.Adam(model.parameters())
        clips = torch.randn(tasks, 10, 64, 157, device=DEVICE)

        def loss(embeddings, rows):
            return maml.loss(10 * F.cosine_similarity(embeddings[:, None], rows, 2), labels, 0.1)

        def step():
            for task in clips:
                support, query = model(task).chunk(2)
                rows = F.normalize(support)
                for _ in range(5):
                    rows = rows - torch.autograd.grad(loss(support.detach(), rows), rows)[0]
                torch.autograd.grad(loss(query, rows), list(model.parameters()))
            optimiser.step()

        return seconds(step, warm_up=2)

    short = {"trainer.max_steps": 2, "data.steps_per_epoch": 2, "data.validation_tasks": 2}
    return step_row(
        f"{preset} step, second stage, {tasks} tasks",
        preset,
        {f"stages.classifier.{name}": value for name, value in short.items()}
        | {"data.steps_per_epoch": 1000, "trainer.max_steps": 1000},
        plain,
        lambda: generated.esc50(Path("data"), 3, 5),
        MamlStepTimer,
    )


def evaluation(name, preset, plain, tasks, as_command=False, peers=None):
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
        {"plain per-task loop": lambda: seconds(script if as_command else call, plain, tasks)},
        prepare,
        peers or {},
    )


_SCALE, _TASKS = (20, 50) if ON_GPU else (1, 8)
_BEST, _WIDTHS = (
    ("best/maml_gb", [48, 96, 192, 384]) if ON_GPU else ("best/maml_gb_cpu", [24, 48, 96, 192])
)
ROWS = [
    *in_each_precision(meta_step, "MAML-GB step", peers=peers.metaaudio_maml(_TASKS)),
    meta_step(
        "MAML-GB step, second order",
        second_order=True,
        tasks=2,
        peers=peers.metaaudio_maml(50 if ON_GPU else 2, second_order=True),
    ),
    meta_step("MAML-GB step, 3-way 4-shot of 3 s", ways=3, shots=4, length=3, tasks=4),
    meta_step("MAML-GB step, 10-way 1-shot of 10 s", ways=10, length=10, tasks=1),
    meta_step("MAML-GB step, user's backbone", own=PaperSized, headline=True),
    meta_step(
        "MAML-GB step, user's backbone, second order", own=PaperSized, second_order=True, tasks=2
    ),
    meta_step("MAML-GB step, user's small GRU backbone", own=Strided),
    meta_step(
        "Meta-Curvature step", tasks=4, options={"model.curvature": True, "model.inner_rate": 0.01}
    ),
    embedding_step("ProtoNet step", "protonet/esc50", peers=peers.metaaudio_protonet(_TASKS)),
    embedding_step("SimpleShot step, 400 classes", "simpleshot/esc50", classes=400, tasks=50),
    embedding_step("Meta-Baseline step", "meta_baseline/esc50", {"model.pretraining": 0}),
    embedding_step("best/esc50 step", "best/esc50", network=deep_cnn([48, 96, 192, 384])),
    embedding_step(
        f"{_BEST} step, first stage",
        _BEST,
        network=deep_cnn(_WIDTHS),
        tasks=5,
        shape=(64, 78),
        headline=True,
    ),
    head_step(_BEST, _WIDTHS, 8 if ON_GPU else 4),
    evaluation(
        "MAML",
        "maml/esc50",
        inference.score_maml_tasks,
        20 * _SCALE,
        peers=peers.metaaudio_maml(20 * _SCALE, train=False),
    ),
    evaluation("MAML", "maml/esc50", inference.score_maml_tasks, 100 * _SCALE, as_command=True),
    evaluation("ProtoNet", "protonet/esc50", inference.score_prototype_tasks, 200 * _SCALE),
]
