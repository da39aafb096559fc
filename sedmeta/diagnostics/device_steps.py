"""A few timed training steps of both main methods, on generated sounds."""

import itertools
import logging
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import soundfile
import torch
from lightning import Callback, Trainer

from sedmeta._utils.seeds import generator
from sedmeta.config.parser import Setup
from sedmeta.config.presets import preset_with_data
from sedmeta.config.trainer import make_trainer
from sedmeta.ops.compiler import has_triton
from sedmeta.ops.fast_paths import FastPath, Verdict
from sedmeta.ops.ranks import gather_rows, world_size
from sedmeta.synthesis.toy_sounds import CLASSES, RATE, toy_scene, write_class_folders
from sedmeta.tables.events import Annotation
from sedmeta.tables.writing import write_event_table, write_table

FAST_PATHS: dict[str, tuple[FastPath, ...]] = {
    "maml_gb/esc50": ("vmap", "triton", "cuda_graph"),
    "mmt/crnn": ("triton", "compile", "cuda_graph"),
}
"""Each main preset, and the fast paths that it may take."""
_TIMED_STEPS = 3
_UNTIMED_STEPS = {True: 4, False: 1}  # a graph is captured and checked at the fourth


class Steps(NamedTuple):
    """What came of one preset's steps."""

    batch: str
    precision: str
    seconds: float  # the median step
    peak_bytes: int
    verdicts: dict[FastPath, Verdict]
    ranks_agree: bool  # on the weights at the end


def write_sounds(folder: Path) -> None:
    """Clips in class folders for MAML-GB, and recordings for Meta Mean Teacher."""
    write_class_folders(folder / "folders", clips_per_class=3)
    rng, root = generator("device check"), folder / "recordings"
    events: dict[str, list[Annotation]] = {}
    for part in ("strong", "weak", "unlabelled"):
        (root / part).mkdir(parents=True)
        for name in (f"{number}.wav" for number in range(24)):
            scene, heard = toy_scene(rng, CLASSES[:3], 1.0)
            soundfile.write(root / part / name, scene, RATE)
            events.setdefault(part, []).extend(Annotation(name, *event) for event in heard)
    write_event_table(root / "strong.tsv", events["strong"])
    tags = {event.file: event.label for event in events["weak"]}
    write_table(root / "weak.tsv", [("filename", "event_labels"), *tags.items()])


@contextmanager
def _quietly() -> Iterator[None]:
    """What the data modules say of the generated sounds is of no interest."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.INFO))
    try:
        yield
    finally:
        logging.disable(before)


@_quietly()
def take_steps(
    preset: str, folder: Path, device: torch.device, full_size: bool, fast: bool, ranks: int = 1
) -> Steps:
    """Train on `write_sounds`' folder as `fit` does, with the preset's batch or a small one."""
    detects = preset.startswith("mmt")
    layout, least = "recordings" if detects else "folders", max(2, ranks)
    options: dict[str, Any] = {"data.root": folder / layout, "data.cache": folder / "cache"}
    if detects:
        sizes = {"strong": 12, "weak": 12, "unlabelled": 24}
        sizes = {part: max(least, size * full_size) for part, size in sizes.items()}
        options |= {f"data.{part}_batch": size for part, size in sizes.items()}
        options |= {"data.seconds": 10 if full_size else 1, "model.compile": has_triton(device)}
        batch = f"{sum(sizes.values())} clips of {options['data.seconds']} s"
    else:
        options |= {"data.tasks": 50 if full_size else least, "data.seconds": 5 if full_size else 1}
        batch = f"{options['data.tasks']} tasks of {options['data.seconds']} s clips"
    options |= {
        "model.fast_paths": fast,
        "trainer.accelerator": device.type,
        "trainer.devices": ranks,
        "trainer.max_steps": _UNTIMED_STEPS[fast] + _TIMED_STEPS,
        "trainer.limit_val_batches": 0,
        "trainer.enable_progress_bar": False,
    }
    setup, watch = Setup(preset_with_data(preset, layout), options), _Stopwatch()
    trainer = make_trainer(setup.trainer_settings, folder, own_callbacks=[watch])
    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats(trainer.strategy.root_device)
    trainer.fit(setup.model, datamodule=setup.datamodule)
    verdicts = setup.model.fast_paths.verdicts
    return Steps(batch, trainer.precision, watch.median, watch.peak, verdicts, watch.ranks_agree)


class _Stopwatch(Callback):
    """Times whole steps, from the end of one to the end of the next."""

    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        if pl_module.device.type == "cuda":
            torch.cuda.synchronize()
        self.ends.append(time.perf_counter())

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        ends = self.ends[-1 - _TIMED_STEPS :]
        self.median = statistics.median(b - a for a, b in itertools.pairwise(ends))
        self.peak = _peak_bytes(pl_module.device)
        weights = torch.cat([parameter.detach().flatten() for parameter in pl_module.trainable])
        everyones = gather_rows(weights[None], world_size())
        self.ranks_agree = bool((everyones == weights).all())


def _peak_bytes(device: torch.device) -> int:
    """Of a GPU's tensors, or on a CPU of the whole process."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return 0
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
