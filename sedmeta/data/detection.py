"""Clips with timed events, clips with tags and unlabelled clips, in fixed shares of each batch."""

import logging
from pathlib import Path
from typing import cast

import numpy as np
from torch import Tensor

from sedmeta._utils.seeds import generator
from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.decoding import MAX_CLIP_SECONDS, Excerpt
from sedmeta.audio.frontend import LogMel
from sedmeta.core.batches import DataSummary, MixedClips, Windows
from sedmeta.core.errors import require, require_at_least, require_fraction, some_of
from sedmeta.core.events import Timeline
from sedmeta.corpora.clips.records import fingerprint
from sedmeta.corpora.contents import contents_digest
from sedmeta.corpora.detection.layouts import TRAINING_PARTS, DetectionLayout, find_sources
from sedmeta.corpora.detection.splits import read_for_testing, read_for_training, require_finished
from sedmeta.data.base import Batches, StepwiseDataModule
from sedmeta.data.mixed_batches import OVERHANG_SECONDS, MixedBatches, Window, cut_into_windows
from sedmeta.data.variation import Variation
from sedmeta.interface import DETECTION, DetectionListener, Listener
from sedmeta.ops.ranks import own_share, world_size

log = logging.getLogger(__name__)

_EVALUATION_SECONDS = {"cpu": 160, "cuda": 640}  # of audio in a batch
_UNLABELLED_SAMPLE = 256


class DetectionDataModule(StepwiseDataModule):
    """DESED, or a user's own folders and tables.

    Args:
        root: The corpus.
        layout: `desed`, or `recordings`: the folders strong, weak, unlabelled, validation and
            test, with a table beside each that has labels. Only strong must exist.
        parts: Other places for any of those, as `{"weak": {"audio": FOLDER, "table": FILE}}`.
        real_strong: Also train on DESED's strongly labelled AudioSet clips.
        seconds: Longer recordings are cut into windows of this length.
        strong_batch: Strongly labelled windows in a step, on all devices together.
        weak_batch: Weakly labelled ones.
        unlabelled_batch: Unlabelled ones. A method without consistency takes none.
        strong_share: Train on this share of the strongly labelled recordings.
        mixup: The share of steps that blend clips, within the strong and within the weak ones.
        mixup_alpha: The blend is drawn from Beta(alpha, alpha).
        time_shift: The standard deviation, in seconds, of a circular shift of each window.
        filter_db: The range of FilterAugment, drawn apart for student and teacher.
        steps_per_epoch: Steps between validations.
        cache: Where features are kept. By default SEDMETA_CACHE, or the user's cache folder.
        band_shift: Each window moves up or down by at most this many bands.
        stretch: Strong and unlabelled windows last up to this share longer, or as much shorter.
        reverberation: Most strong windows get a room's echoes, for up to this many seconds.
    """

    task = DETECTION

    def __init__(
        self,
        root: Path,
        layout: DetectionLayout = "recordings",
        parts: dict[str, dict[str, str]] | None = None,
        real_strong: bool = False,
        seconds: float = 10.0,
        strong_batch: int = 12,
        weak_batch: int = 12,
        unlabelled_batch: int = 24,
        strong_share: float = 1.0,
        mixup: float = 0.5,
        mixup_alpha: float = 0.2,
        time_shift: float = 0.0,
        filter_db: float = 0.0,
        steps_per_epoch: int = 1000,
        cache: Path | None = None,
        *,
        band_shift: int = 0,
        stretch: float = 0.0,
        reverberation: float = 0.0,
    ) -> None:
        super().__init__(root, steps_per_epoch, cache)
        require_at_least(1, strong_batch=strong_batch)
        require_at_least(
            0,
            weak_batch=weak_batch,
            unlabelled_batch=unlabelled_batch,
            time_shift=time_shift,
            filter_db=filter_db,
            band_shift=band_shift,
            reverberation=reverberation,
        )
        require_at_least(0.001, mixup_alpha=mixup_alpha)
        require_fraction(strong_share=strong_share, mixup=mixup, stretch=stretch)
        require(
            0.2 <= seconds <= MAX_CLIP_SECONDS,
            f"seconds must lie between 0.2 and {MAX_CLIP_SECONDS}.",
        )
        self.layout, self.parts, self.real_strong = layout, parts or {}, real_strong
        self.seconds, self.strong_share = seconds, strong_share
        self.asked_sizes = dict(
            zip(TRAINING_PARTS, (strong_batch, weak_batch, unlabelled_batch), strict=True)
        )
        self.mixup, self.mixup_alpha, self.time_shift = mixup, mixup_alpha, time_shift
        self.filter_db, self.band_shift, self.stretch = filter_db, band_shift, stretch
        self.reverberation = reverberation

    def read(self, model: Listener, trained: DataSummary | None) -> None:
        """Find the parts' files and labels, and cut them into windows."""
        require_finished(self.root)
        sources = find_sources(self.root, self.layout, self.parts, self.real_strong)
        if trained:
            self.seconds = trained.seconds
            self.corpus = read_for_testing(sources, trained.classes, log.info)
        else:
            unused = [part for part, size in self.asked_sizes.items() if not size]
            if not cast(DetectionListener, model).uses_unlabelled:
                unused.append("unlabelled")
            self.corpus = read_for_training(sources | {part: [] for part in unused}, log.info)
        self.windows = {part: self._cut(part) for part in self.corpus.parts}
        self._summary: DataSummary | None = None
        counts = ", ".join(f"{len(windows)} {part}" for part, windows in self.windows.items())
        log.info(f"{len(self.corpus.classes)} classes, in windows of {self.seconds:g} s: {counts}.")
        if not trained:
            self._choose_batch_sizes()

    def load(self) -> None:
        """Get the features of every window."""
        groups = {"train": TRAINING_PARTS, "validation": ["validation"], "test": ["test"]}
        excerpts = {
            name: [w.excerpt for p in parts for w in self.windows.get(p, [])]
            for name, parts in groups.items()
        }
        self.features, self.embeddings = self.load_features(excerpts, self.seconds), {}
        if encoder := cast(DetectionListener, self.model).encoder:
            self.embeddings = self.load_features(excerpts, self.seconds, frontend=encoder)

    def _cut(self, part: str) -> list[Window]:
        recordings = self.corpus.parts[part]
        if part == "strong":  # a smaller share lies within every larger one
            count = max(1, round(self.strong_share * len(recordings)))
            recordings = [
                recordings[i]
                for i in sorted(generator("share").permutation(len(recordings))[:count])
            ]
        if part != "weak":
            return [
                window
                for recording in recordings
                for window in cut_into_windows(recording, self.seconds)
            ]
        if long := [r.name for r in recordings if r.seconds > self.seconds + OVERHANG_SECONDS]:
            log.info(
                f"{len(long)} tagged files are cut to their loudest {self.seconds:g} s, which may "
                f"miss a tagged sound; see --data.seconds: {some_of(long)}."
            )
        return [Window(recording, Excerpt(recording.path), []) for recording in recordings]

    def _choose_batch_sizes(self) -> None:
        self.sizes = {
            part: size if self.windows[part] else 0 for part, size in self.asked_sizes.items()
        }
        short = [
            f"--data.{part}_batch {world_size()}"
            for part, size in self.sizes.items()
            if 0 < size < world_size()
        ]
        require(
            not short,
            f"Every rank needs a clip of each part. Use {' '.join(short)} or more.",
        )

    def summary(self) -> DataSummary:
        """The classes, the windows' length and the data's identity."""
        if self._summary is None:
            parts, classes = self.corpus.parts.items(), self.corpus.classes
            files = [
                (r.path, (part, r.events, r.tags, *r.unlabelled_classes))
                for part, own in parts
                for r in own
            ]
            contents = contents_digest(path for path, _ in files)
            self._summary = DataSummary(
                classes, len(classes), self.seconds, fingerprint(files), contents=contents
            )
        return self._summary

    def training_sample(self) -> Tensor:
        """Features `(clips, bands, frames)` of evenly spaced training windows."""
        return self.features["train"].spread()

    def timeline(self, part: str) -> Timeline:
        """The truth of `validation` or `test`, and where its windows lie."""
        starts = np.array([window.excerpt.start for window in self.windows[part]])
        return Timeline(self.corpus.reference(part), np.cumsum(starts == 0) - 1, starts)

    def recording_paths(self, part: str) -> list[Path]:
        """The files of that timeline's clips."""
        return [recording.path for recording in self.corpus.parts[part]]

    def training_batch(self, index: int) -> MixedClips:
        """This rank's share of the run's batch of that number."""
        model = cast(DetectionListener, self.model)
        augmentation = self.mixup, self.mixup_alpha, self.time_shift, self.filter_db
        stores = self.features["train"], self.embeddings.get("train")
        echo = 0.0
        if isinstance(model.frontend, LogMel):
            echo = min(self.reverberation, self.seconds) / model.frontend.frame_seconds
        elif index == 0 and self.reverberation:
            log.info("No reverberation is added, as that needs the front end LogMel.")
        variation = Variation(self.band_shift, self.stretch, model.steps, echo)
        strong, weak, unlabelled = self.sizes.values()
        mixes = model.mixes((strong, weak, unlabelled))
        batches = MixedBatches(
            self.windows,
            self.sizes,
            *stores,
            model.frontend,
            len(self.corpus.classes),
            model.steps,
            model.step_seconds,
            *augmentation,
            variation,
            mixes,
        )
        return batches.batch(index, model.device)

    def evaluation_batches(self, part: str) -> Batches:
        """The windows of `validation` or `test`, in the order of its timeline."""
        return self._batches(part, np.arange(len(self.features[part])))

    def unlabelled_sample(self) -> Batches:
        """Evenly spaced unlabelled windows, if it was set up to train on any."""
        count = len(self.windows.get("unlabelled", ()))
        rows = np.arange(len(self.features["train"]))[-count:] if count else np.arange(0)
        return self._batches("train", rows[evenly_spaced(_UNLABELLED_SAMPLE, count)])

    def _batches(self, part: str, all_rows: np.ndarray) -> Batches:
        size = (
            max(1, int(_EVALUATION_SECONDS[self.model.device.type] / self.seconds)) * world_size()
        )

        def batch(index: int) -> Windows:
            rows = all_rows[index * size : (index + 1) * size]
            features, *embeddings = (
                store[part].take(rows[own_share(len(rows))], self.model.device)
                for store in (self.features, self.embeddings)
                if store
            )
            return Windows(features, len(rows), *embeddings)

        return Batches(batch, -(-len(all_rows) // size))
