import os

import numpy as np
import pytest
import torch

from sedmeta.audio import LogMel, read_audio
from sedmeta.audio.decoding import Excerpt
from sedmeta.data import features, store
from tests.generated import write_sound


@pytest.fixture
def clips(tmp_path):
    return [Excerpt(write_sound(tmp_path / f"{kind}.wav", kind)) for kind in range(5)]


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that were decoded."""
    names, read_audio = [], store.read_audio
    monkeypatch.setattr(
        store, "read_audio", lambda p, *a: names.append(p.name) or read_audio(p, *a)
    )
    return names


def load(clips, seconds=0.5, speed=1.0, **settings):
    return store.FeatureStore(LogMel(**settings), seconds, speed).load(clips).spread()


def test_each_clip_is_computed_once(clips, decoded):
    some = load(clips[:3])
    torch.testing.assert_close(load(clips[::-1])[2:].flip(0), some)
    assert sorted(decoded) == [clip.path.name for clip in clips]


def test_a_replaced_file_is_noticed_despite_its_size_and_date(clips, decoded):
    before, stat = load(clips), clips[1].path.stat()
    write_sound(clips[1].path, kind=9)
    os.utime(clips[1].path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    decoded.clear()
    assert (load(clips) != before).any((1, 2)).tolist() == [False, True, False, False, False]
    assert decoded == ["1.wav"]


@pytest.mark.parametrize(
    "change", [{"floor_db": 0.0}, {"window_shape": "hamming"}, {"speed": 1.1}, {"seconds": 0.49}]
)
def test_a_changed_setting_is_noticed(clips, change):
    assert not torch.equal(load(clips), load(clips, **change))


def test_reading_from_disk_equals_reading_from_memory(clips, monkeypatch, device):
    monkeypatch.setattr(store, "_CLIPS_PER_SHARD", 2)
    feature_store, indices = store.FeatureStore(LogMel(), 0.5), np.array([[4, 0], [3, 3]])
    expected = torch.stack(
        [LogMel().of_clip(torch.from_numpy(read_audio(c.path, 16_000)), 8000) for c in clips]
    ).half()[indices]
    assert torch.equal(feature_store.load(clips).take(indices, device).cpu(), expected)
    monkeypatch.setattr(features.Features, "_fits", lambda *_: False)
    assert torch.equal(feature_store.load(clips).take(indices, device).cpu(), expected)
