"""Few-shot training steps and the feature store."""

import torch
from torch import nn

from sedmeta.audio import LogMel, find_audio
from sedmeta.audio.decoding import Excerpt
from sedmeta.backbones import LastStep
from sedmeta.data.store import FeatureStore
from tests import generated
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
        model = maml.PlainClassifier(
            PaperSized(), LastStep(), nn.BatchNorm1d(64), nn.Linear(64, ways)
        )
        optimiser = torch.optim.Adam(model.to(DEVICE).parameters())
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


def feature_store(clips, rate):
    def ours(folder):
        excerpts = [Excerpt(path) for path in find_audio(folder)]
        return seconds(lambda: FeatureStore(LogMel(), 5, cache=folder / "cache").load(excerpts))

    def baseline(folder):
        return seconds(
            lambda: torch.save(features.of_files(find_audio(folder), rate), folder / "all.pt")
        )

    def prepare(folder):
        content = generated.write_sound(folder / "0.wav", seconds=5, rate=rate).read_bytes()
        for index in range(1, clips):
            (folder / f"{index}.wav").write_bytes(content)

    name = f"feature store, {clips} clips at {rate / 1000:g} kHz"
    return Row(name, "plain torchaudio loop", ours, baseline, prepare)


ROWS = [
    meta_step("MAML-GB step"),
    meta_step("MAML-GB step, second order", second_order=True, tasks=2),
    meta_step("MAML-GB step, 3-way 4-shot of 3 s", ways=3, shots=4, clip_seconds=3, tasks=4),
    meta_step(
        "MAML-GB step, user's backbone",
        options={"model.backbone": "tests.user_backbones.PaperSized"},
    ),
    feature_store(2000, 44_100),
]
