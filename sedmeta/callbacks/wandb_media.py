"""Tables, curves, confusion matrices and timelines of the test, for Weights & Biases."""

import io
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer

from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio import LogMel, read_audio
from sedmeta.callbacks.wandb_logger import RunWandbLogger
from sedmeta.core.batches import Episodes
from sedmeta.interface import DetectionSource
from sedmeta.metrics.confusion import event_confusion
from sedmeta.ops.ranks import sum_over_ranks

_TIMELINES = 4
_LONGEST_SECONDS = 30.0


class WandbMedia(Callback):
    """Logs the test's tables and pictures. Audio and spectrograms leave only if asked for."""

    def __init__(self, reporter: RunWandbLogger) -> None:
        self.reporter = reporter
        self.confusion: torch.Tensor | None = None

    def on_test_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, *_: Any, **__: Any
    ) -> None:
        """Count a few-shot batch's confusions."""
        if not isinstance(batch, Episodes):
            return
        count = len(trainer.datamodule.class_names("test"))
        cells = batch.classes[:, batch.query_labels] * count + batch.classes.gather(
            1, outputs.argmax(-1)
        )
        counts = cells.flatten().bincount(minlength=count**2).view(count, count)
        self.confusion = counts if self.confusion is None else self.confusion + counts

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        """Log the tables and pictures."""
        data = trainer.datamodule  # type: ignore[attr-defined]
        if self.confusion is None:
            self.reporter.log_media(
                lambda: _detection_media(pl_module, data, self.reporter.settings.audio),
                trainer.global_step,
            )
        else:
            counts, self.confusion = sum_over_ranks(self.confusion).cpu().numpy(), None
            self.reporter.log_media(
                lambda: _few_shot_media(counts, data.class_names("test")), trainer.global_step
            )


def _image(figure: Any) -> Any:
    import PIL.Image
    import wandb

    from sedmeta.figures import as_png

    return wandb.Image(PIL.Image.open(io.BytesIO(as_png(figure))))


def _few_shot_media(counts: np.ndarray, classes: list[str]) -> dict[str, Any]:
    import wandb

    from sedmeta.figures import confusion_figure

    recall, precision = (counts.diagonal() / counts.sum(axis).clip(1) for axis in (1, 0))
    rows = list(map(list, zip(classes, counts.sum(1).tolist(), recall, precision, strict=True)))
    return {
        "test/per_class": wandb.Table(["class", "queries", "recall", "precision"], rows),
        "test/confusion": _image(confusion_figure(counts, classes, classes)),
    }


def _detection_media(model: Any, data: DetectionSource, with_audio: bool) -> dict[str, Any]:
    import wandb

    from sedmeta.figures import confusion_figure, roc_figure, timeline_figure

    reference, found, classes = model.reference, model.output.events, model.reference.classes
    timelines, paths, frontend = [], data.recording_paths("test"), LogMel()
    with_events = np.unique(reference.events.clip)
    for clip in with_events[evenly_spaced(_TIMELINES, len(with_events))]:
        samples = read_audio(paths[clip], frontend.sample_rate, stop=_LONGEST_SECONDS)
        tracks = {
            "truth": reference.events[reference.events.clip == clip],
            "detected": found[found.clip == clip],
        }
        name, seconds = reference.clips[clip], len(samples) / frontend.sample_rate
        spectrogram = frontend(torch.from_numpy(samples)).numpy() if with_audio else None
        figure = timeline_figure(tracks, classes, seconds, name, spectrogram)
        sound = [wandb.Audio(samples, frontend.sample_rate)] if with_audio else []
        timelines.append([name, _image(figure), *sound])
    header, *rows = model.figures.per_class()
    confusion = event_confusion(found, reference.events, len(classes))
    return {
        "test/per_class": wandb.Table(header, rows),
        "test/psd_roc": _image(roc_figure({model.chosen_network: model.figures.roc()})),
        "test/confusion": _image(confusion_figure(confusion, classes, [*classes, "missed"])),
        "test/timelines": wandb.Table(["clip", "events", *["audio"] * with_audio], timelines),
    }
