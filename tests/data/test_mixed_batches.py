import numpy as np
import torch
from lightning import Trainer

from sedmeta.audio import LogMel
from sedmeta.backbones import CRNN
from sedmeta.data import DetectionDataModule
from sedmeta.data.mixed_batches import windows_at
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
