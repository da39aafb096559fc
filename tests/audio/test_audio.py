import numpy as np
import pytest
import soundfile
import torch

from sedmeta.audio import LogMel, find_audio, read_audio
from sedmeta.audio.augmentation import change_speed, drop_frames
from sedmeta.audio.decoding import loudest_window, stream_audio
from sedmeta.core.errors import SedmetaError
from tests.reference.features import log_mel


def tone(hertz, rate):
    return np.sin(2 * np.pi * hertz * np.arange(rate) / rate).astype(np.float32) / 2


def pitch(samples, rate=16_000):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [("a.wav", 44_100, 2), ("b.FLAC", 8_000, 1), ("ü.ogg", 22_050, 6), ("d.mp3", 48_000, 2)],
)
def test_any_rate_and_channel_count_gives_the_same_sound(tmp_path, name, rate, channels):
    soundfile.write(tmp_path / name, np.tile(tone(440, rate)[:, None], channels), rate)
    samples = read_audio(tmp_path / name, 16_000)
    assert len(samples) == 16_000
    assert pitch(samples) == 440


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "is missing"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("not audio at all"), "cannot be read"),
        (lambda path: soundfile.write(path, np.zeros(0), 8000), "no samples"),
        (lambda path: soundfile.write(path, np.full(9, np.nan), 8000, "FLOAT"), "NaN"),
        (lambda path: soundfile.write(path, np.zeros(601_000), 1000), "longer than 600 s"),
        (lambda path: soundfile.write(path, np.zeros(9), 2), "sample rate"),
    ],
)
def test_a_bad_file_is_named(tmp_path, write, message):
    write(tmp_path / "bad.wav")
    with pytest.raises(SedmetaError, match=rf"bad\.wav.*{message}"):
        read_audio(tmp_path / "bad.wav", 16_000)


def test_one_channel_is_heard_alone(tmp_path):
    path, channels = tmp_path / "a.wav", np.c_[tone(440, 8000), tone(901, 8000)]
    soundfile.write(path, channels, 8000, "FLOAT")
    np.testing.assert_array_equal(read_audio(path, 8000, channel=1), channels[:, 0])
    (block,) = stream_audio(path, 8000, start=0.5, channel=2)
    np.testing.assert_array_equal(block, channels[4000:, 1])
    with pytest.raises(SedmetaError, match="has no channel 3"):
        read_audio(path, 8000, channel=3)


def test_hidden_files_are_not_audio(tmp_path):
    for name in ("a.WAV", "deep/b.mp3", "._a.wav", ".DS_Store", "__MACOSX/c.wav", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [path.name for path in find_audio(tmp_path)] == ["a.WAV", "b.mp3"]


def test_log_mel_equals_torchaudio_in_float64():
    waveform = torch.randn(16_000) * torch.linspace(0.1, 1, 16_000)
    features = LogMel().of_clip(waveform, 16_000)
    torch.testing.assert_close(features.double(), log_mel(waveform), atol=1e-3, rtol=0)


@pytest.mark.parametrize("scaling", ["global", "band", "minmax"])
def test_silence_stays_finite(scaling):
    frontend = LogMel(scaling=scaling)
    features = frontend.of_clip(torch.zeros(100), 8000)[None]
    frontend.calibrate(features)
    assert frontend.normalise(features).isfinite().all()


def test_calibration_standardises_the_training_features():
    frontend, features = LogMel(), torch.randn(100, 128, 9) * 12 - 30
    frontend.calibrate(features)
    deviation, mean = torch.std_mean(frontend.normalise(features))
    assert (mean, deviation) == pytest.approx((0, 1), abs=1e-4)


@pytest.mark.parametrize("factor", [0.58, 1.1, 1.0371])
def test_speed_moves_pitch_and_length(factor):
    faster = change_speed(tone(1000, 16_000), factor)
    assert pitch(faster) == pytest.approx(1000 * round(factor, 2), abs=1)
    assert len(faster) == pytest.approx(16_000 / round(factor, 2), abs=1)


def test_dropped_frames_lie_where_they_were_drawn():
    features = torch.randn(1, 4, 100)
    changed = drop_frames(features, torch.tensor([[0.0, 0.999]]), 0.03) != features
    assert changed[0].all(0).nonzero().flatten().tolist() == [0, 1, 2, 97, 98, 99]


def test_a_long_clip_keeps_its_loudest_part():
    assert loudest_window(np.array([0, 1, 0, 0, 2, 3, 0.0]), 2).tolist() == [2, 3]
