import importlib
import logging
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from sedmeta.audio import LogMel, read_audio
from sedmeta.audio.decoding import Excerpt
from sedmeta.core.errors import SedmetaError
from sedmeta.data import extraction, features, store
from tests.generated import write_sound


@pytest.fixture
def clips(tmp_path):
    return [Excerpt(write_sound(tmp_path / f"{kind}.wav", kind)) for kind in range(5)]


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that were decoded."""
    names, read_audio = [], extraction.read_audio
    monkeypatch.setattr(
        extraction, "read_audio", lambda p, *a: names.append(p.name) or read_audio(p, *a)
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


DAMAGE = {
    "hole": lambda old: old[:-3000] + bytes(1000) + old[-2000:],
    "one bit": lambda old: old[:-1] + bytes([old[-1] ^ 1]),
    "cut short": lambda old: old[: len(old) // 2],
    "emptied": lambda old: b"",
    "header": lambda old: old[:30] + bytes(20) + old[50:],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("part", ["features", "keys"])
def test_a_damaged_store_mends_itself(clips, tmp_path, decoded, monkeypatch, damage, part):
    monkeypatch.setattr(store, "_CLIPS_PER_SHARD", 2)
    feature_store = store.FeatureStore(LogMel(), 0.5, cache=tmp_path / "cache")
    expected = feature_store.load(clips).spread()
    for path in feature_store.folder.glob("*.npy"):
        if ("keys" in path.name) == (part == "keys"):
            path.write_bytes(DAMAGE[damage](path.read_bytes()))
    parts = feature_store.load(clips).split([3, 2])
    assert torch.equal(torch.cat([part.spread() for part in parts]), expected)
    mended = feature_store.load(clips)
    decoded.clear()
    assert torch.equal(mended.spread(), expected)
    assert not decoded


def test_a_store_deleted_during_a_run_is_computed_again(clips, tmp_path, caplog):
    loaded = store.FeatureStore(LogMel(), 0.5, cache=tmp_path / "cache").load(clips)
    expected = loaded.spread()
    shutil.rmtree(tmp_path / "cache")
    with caplog.at_level(logging.INFO, "sedmeta"):
        assert torch.equal(loaded.spread(), expected)
    assert "damaged" in caplog.text


def test_a_read_only_store_serves_what_it_has_and_refuses_the_rest(clips, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    feature_store = store.FeatureStore(LogMel(), 0.5, cache=tmp_path / "cache")
    feature_store.load(clips[:3])
    monkeypatch.setattr(store.FileLock, "acquire", refuse)  # no permission bars the root user
    assert len(feature_store.load(clips[:3]).spread()) == 3
    with pytest.raises(SedmetaError, match=r"Permission denied.*SEDMETA_CACHE"):
        feature_store.load(clips)


FRONT_END = """
import helpers
import torch
from sedmeta.audio import FrontEnd

HOP = 400

def frames(waveform):
    return waveform.unfold(-1, 30, HOP)

class Spectrum(FrontEnd):
    sample_rate, frame_seconds = 16_000, 0.025

    def __init__(self, floor=0.001):
        super().__init__()
        self.floor, self._tilt = floor, torch.ones(16) * 1.5
        self.register_buffer("taper", torch.hann_window(30))
        self.register_buffer("mean", torch.zeros(1))

    @torch.no_grad()
    def forward(self, waveform):
        spectrum = torch.fft.rfft(frames(waveform) * self.taper).abs() * self._tilt
        return helpers.compress(spectrum + self.floor).mT

    def calibrate(self, features):
        self.mean.copy_(features.mean())

class Backbone(torch.nn.Module):
    width = 64
"""
HELPERS = "def compress(values): return values.log()"


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """A user's front end, imported afresh after one replacement in its source files."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def edited(old="", new=""):
        for name, source in {"helpers": HELPERS, "mine": FRONT_END}.items():
            (tmp_path / f"{name}.py").write_text(source.replace(old, new))
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("mine").Spectrum()

    yield edited
    del sys.modules["helpers"], sys.modules["mine"]


def folder(frontend):
    return store.FeatureStore(frontend, 0.5).folder


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        (".abs()", ".real", True),
        ("HOP = 400", "HOP = 200", True),
        ("30, HOP)", "30, HOP) * 2", True),
        ("values.log()", "values.sqrt()", True),
        ("16_000", "32_000", True),
        ("width = 64", "width = 32", False),
        ("import torch", "import torch\n\n# a comment", False),
    ],
)
def test_a_front_ends_code_chooses_its_features(edited, old, new, matters):
    assert (folder(edited()) != folder(edited(old, new))) == matters


@pytest.mark.parametrize(
    ("change", "matters"),
    [
        (lambda frontend: setattr(frontend, "floor", 0.1), True),
        (lambda frontend: frontend._tilt.mul_(2), True),
        (lambda frontend: frontend.taper.fill_(1), True),
        (lambda frontend: frontend.calibrate(torch.ones(2, 16, 20)), False),
        (lambda frontend: frontend.double().eval(), False),
    ],
)
def test_so_does_the_state_that_makes_them(edited, change, matters):
    frontend = edited()
    before = folder(frontend)
    change(frontend)
    assert (folder(frontend) != before) == matters


def test_another_process_finds_the_same_features(edited, tmp_path):
    code = "import mine, sedmeta.data.store as s; print(s.FeatureStore(mine.Spectrum(), .5).folder)"
    expected = folder(edited())
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert found.strip() == str(expected)
