import shutil

import numpy as np
import torch
from lightning import Trainer

from sedmeta.audio import LogMel
from sedmeta.backbones import CRNN
from sedmeta.core.batches import Clips
from sedmeta.corpora.detection.corpus import DetectionCorpus, Recording
from sedmeta.data import DetectionDataModule
from sedmeta.data.mixed_batches import windows_at
from sedmeta.data.variation import Variation
from sedmeta.methods import MetaMeanTeacher


def set_up(root, **options):
    frontend = LogMel(hop=256, mels=16, standardise_waveform=False)
    model = MetaMeanTeacher(CRNN((2,), ((2, 2),), hidden=2), frontend)
    data = DetectionDataModule(
        root, seconds=1.0, strong_batch=7, weak_batch=3, unlabelled_batch=2, **options
    )
    data.trainer = Trainer(accelerator="cpu", logger=False)
    data.trainer.strategy.connect(model)
    data.setup("fit")
    model.size_to(data.summary())
    return data


def test_each_window_comes_once_before_any_comes_again():
    order = np.concatenate([windows_at(step, "weak", 4, 10) for step in range(5)])
    assert sorted(order[:10]) == sorted(order[10:]) == list(range(10))
    assert order[:10].tolist() != order[10:].tolist()


def test_targets_follow_the_sound_through_a_time_shift(recordings):
    batch = set_up(recordings, mixup=0.0, time_shift=0.4).training_batch(3)
    assert not torch.equal(
        batch.frame_targets, set_up(recordings, mixup=0.0).training_batch(3).frame_targets
    )
    loudness = batch.features[:7, :, :62].amax(1).unflatten(1, (31, 2)).mean(-1)
    for clip, active in zip(loudness, batch.frame_targets.any(-1), strict=True):
        assert clip[active].median() > clip[~active].median() + 5


def test_mixup_blends_power_and_targets_alike_and_leaves_unlabelled_clips(recordings):
    plain = set_up(recordings, mixup=0.0).training_batch(5)
    mixed = set_up(recordings, mixup=1.0, mixup_alpha=5.0).training_batch(5)
    assert torch.equal(mixed.features[10:], plain.features[10:])
    before, after = (
        10 ** (batch.features[:7].flatten(1).double() / 10) for batch in (plain, mixed)
    )
    blend = torch.linalg.lstsq(before.T, after.T).solution.T.float()
    assert 0.02 < blend.diagonal().min() < 0.98
    torch.testing.assert_close(
        blend @ plain.frame_targets.flatten(1), mixed.frame_targets.flatten(1), atol=1e-3, rtol=0
    )


def test_confidences_are_soft_targets_and_a_hard_truth(recordings, tmp_path):
    def with_confidence(value):
        root = shutil.copytree(recordings, tmp_path / str(value))
        for part in ("strong", "weak", "validation"):
            header, *rows = (root / f"{part}.tsv").read_text().splitlines()
            lines = [f"{header}\tconfidence", *(f"{row}\t{value}" for row in rows)]
            (root / f"{part}.tsv").write_text("\n".join(lines))
        return set_up(root, mixup=0.0)

    plain, sure, soft = set_up(recordings, mixup=0.0), with_confidence(1), with_confidence(0.75)
    hard, batch = plain.training_batch(0), soft.training_batch(0)
    assert torch.equal(batch.frame_targets, 0.75 * hard.frame_targets)
    assert torch.equal(batch.clip_targets, 0.75 * hard.clip_targets)
    assert plain.summary() == sure.summary() != soft.summary()
    truths = [data.corpus.reference("validation").events.rows() for data in (plain, soft)]
    assert truths[0] == truths[1]


def test_soft_labels_that_are_held_out_become_hard():
    events = [(0, 0.0, 1.0, 0.6), (0, 1.0, 2.0), (0, 2.0, 3.0, 0.4)]
    corpus = DetectionCorpus(["owl"], {"test": [Recording("a", None, 3.0, False, events)]})
    assert corpus.reference("test").events.rows() == [(0, 0, 0, 2, 1)]


def test_targets_follow_the_sound_through_stretching_and_mixing(recordings):
    data = set_up(recordings, mixup=0.0, stretch=0.3, band_shift=2)
    data.model.always_self_trains = True
    batch, plain = data.training_batch(3), set_up(recordings, mixup=0.0).training_batch(3)
    assert not torch.equal(batch.frame_targets, plain.frame_targets)
    features = torch.cat([batch.features[:7], batch.overlays.features])
    targets = torch.cat([batch.frame_targets, batch.overlays.frame_targets])
    assert len(features) == len(targets) == 9
    loudness = features[..., :62].amax(1).unflatten(1, (31, 2)).mean(-1)
    for clip, active in zip(loudness, targets.any(-1), strict=True):
        assert clip[active].median() > clip[~active].median() + 5


def test_a_lull_leaves_out_the_events_in_features_and_embeddings():
    features, embeddings = torch.zeros(2, 3, 100), torch.zeros(2, 4, 10)
    features[0, :, :70] = features[1, :, 30:] = embeddings[0, :, :7] = embeddings[1, :, 3:] = 30
    lulls = Variation(0, 0, 50).lulls(Clips(features, embeddings))
    assert not lulls.features.any()
    assert not lulls.embeddings.any()
