import io
import os
import struct

import numpy as np
import pytest
import soundfile

from sedmeta.audio import find_audio, inspect_audio, read_audio
from sedmeta.audio.decoding import stream_audio
from sedmeta.audio.notices import gathering_notices
from sedmeta.core.errors import SedmetaError
from tests.generated import RATE, write_with_ffmpeg

SECONDS = 12
ID3 = b"ID3\3\0\0\0\0\x10\0" + bytes(2048)
ID3_V1 = b"TAG" + b"a title".ljust(125, b"\0")


def scale(rate=RATE):
    """Its pitch tells the time: 300 Hz, and 200 Hz more with each second."""
    pitch = 300 + 200 * (np.arange(SECONDS * rate) // rate)
    noise = np.random.default_rng(0).normal(size=len(pitch))
    noise[: rate // 2] *= 30  # so that a variable bit rate starts high
    return (0.3 * np.sin(2 * np.pi * np.cumsum(pitch) / rate) + 0.002 * noise).astype(np.float32)


def second_heard(samples):
    return round((np.abs(np.fft.rfft(samples, RATE)).argmax() - 300) / 200)


def encoded(format, samples=None, rate=RATE, **settings):
    content = io.BytesIO()
    soundfile.write(
        content, scale() if samples is None else samples, rate, format=format, **settings
    )
    return content.getvalue()


def joined(format, between=b"", **settings):
    return between.join(encoded(format, half, **settings) for half in np.split(scale(), 2))


def without_first_frame(mp3):
    kilobits = [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160][mp3[2] >> 4]
    return mp3[72_000 * kilobits // RATE + (mp3[2] >> 1 & 1) :]


def stale(format, seconds, **settings):
    """With the header that it had after `seconds`."""
    early = encoded(format, scale()[: seconds * RATE], **settings)
    return early + encoded(format, **settings)[len(early) :]


def wav_with_sizes(size):
    wav = encoded("WAV")
    return wav[:4] + struct.pack("<I", size) + wav[8:40] + struct.pack("<I", size) + wav[44:]


def piped_flac():
    flac = encoded("FLAC")
    return flac[:12] + bytes(6) + flac[18:21] + bytes([flac[21] & 0xF0]) + bytes(20) + flac[42:]


def mp3(mode):
    return encoded("MP3", bitrate_mode=mode, compression_level=0.5)


def hear(path):
    """The samples, which every way of reading agrees on, and the notices."""
    notes = []
    with gathering_notices(notes.append):
        samples = read_audio(path, RATE)
        assert sum(map(len, stream_audio(path, RATE))) == pytest.approx(len(samples), abs=1)
        assert inspect_audio(path).seconds == pytest.approx(len(samples) / RATE, abs=0.1)
        excerpt = read_audio(path, RATE, 7.3, 7.8)
    np.testing.assert_allclose(
        excerpt[2000:-99], samples[round(7.3 * RATE) :][2000:7901], atol=0.03
    )
    return samples, " ".join(notes)


def assert_is_the_scale(samples, seconds=SECONDS):
    middles = [samples[round((n + 0.4) * RATE) :][: RATE // 2] for n in range(seconds)]
    assert list(map(second_heard, middles)) == list(range(seconds))


WHOLE = {
    "streamed.mp3": lambda: without_first_frame(mp3("VARIABLE")),
    "joined.mp3": lambda: joined("MP3"),
    "joined_with_tags.mp3": lambda: ID3 + joined("MP3", ID3_V1 + ID3) + ID3_V1,
    "joined_rates.mp3": lambda: (
        encoded("MP3", scale()[: 6 * RATE]) + encoded("MP3", scale(44_100)[6 * 44_100 :], 44_100)
    ),
    "joined.ogg": lambda: joined("OGG"),
    "joined.opus": lambda: joined("OGG", subtype="OPUS"),
    "joined.flac": lambda: joined("FLAC"),
    "piped.flac": piped_flac,
    "piped.wav": lambda: wav_with_sizes(0xFFFFFFFF),
    "flac_misnamed.wav": lambda: encoded("FLAC"),
    os.fsdecode(b"for\xeat.wav"): lambda: encoded("WAV"),
    os.fsdecode(b"for\xeat.mp3"): lambda: joined("MP3"),
}


@pytest.mark.parametrize("name", WHOLE, ids=ascii)
def test_a_file_is_read_to_its_end(tmp_path, name):
    (tmp_path / name).write_bytes(WHOLE[name]())
    assert_is_the_scale(hear(tmp_path / name)[0])


@pytest.mark.parametrize("seconds", [0, 5])
@pytest.mark.parametrize(
    ("format", "subtype"),
    [
        *((format, "PCM_16") for format in ("WAV", "RF64", "W64", "AIFF", "CAF", "AU")),
        *(("WAV", subtype) for subtype in ("PCM_U8", "FLOAT")),
        ("WAVEX", "PCM_24"),
    ],
)
def test_samples_that_a_header_leaves_out_are_read(tmp_path, format, subtype, seconds):
    (tmp_path / "a.wav").write_bytes(stale(format, seconds, subtype=subtype))
    expected, _ = soundfile.read(io.BytesIO(encoded(format, subtype=subtype)), dtype="float32")
    np.testing.assert_array_equal(hear(tmp_path / "a.wav")[0], expected)


def test_a_header_of_zeros_is_mended_and_named(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav_with_sizes(0))
    samples, notes = hear(tmp_path / "a.wav")
    assert_is_the_scale(samples)
    assert "header" in notes and "a.wav" in notes


@pytest.mark.parametrize("format", ["WAV", "AIFF", "FLAC", "MP3", "OGG"])
def test_a_file_cut_short_gives_what_it_holds_and_is_named(tmp_path, format):
    content, path = encoded(format), tmp_path / f"a.{format}"
    path.write_bytes(content[: len(content) * 9 // 10])
    samples, notes = hear(path)
    assert_is_the_scale(samples, 9)
    assert "Cut short" in notes and path.name in notes


def test_a_hole_in_a_flac_file_moves_nothing_after_it(tmp_path):
    content = bytearray(encoded("FLAC"))
    content[len(content) // 3 : len(content) // 3 + 2000] = bytes(2000)
    (tmp_path / "a.flac").write_bytes(content)
    samples, notes = hear(tmp_path / "a.flac")
    np.testing.assert_allclose(samples[6 * RATE :], scale()[6 * RATE :], atol=1e-4)
    assert "damaged" in notes


CLEAN = {
    "plain.wav": lambda: encoded("WAV"),
    "tags_after.wav": lambda: encoded("WAV") + b"guan\5\0\0\0GUANO\0LIST\4\0\0\0INFO",
    "id3_after.wav": lambda: encoded("WAV") + ID3,
    "padded.wav": lambda: encoded("WAV") + bytes(100_000),
    "adpcm.wav": lambda: encoded("WAV", subtype="IMA_ADPCM"),
    "variable.mp3": lambda: ID3 + mp3("VARIABLE") + ID3_V1,
    "constant.mp3": lambda: without_first_frame(mp3("CONSTANT")),
    "constant_with_a_picture.mp3": lambda: 4 * ID3 + without_first_frame(mp3("CONSTANT")),
    "a.flac": lambda: encoded("FLAC", subtype="PCM_24"),
    "a.ogg": lambda: encoded("OGG"),
    "a.opus": lambda: encoded("OGG", subtype="OPUS"),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_file_gives_libsndfiles_samples_without_ffmpeg(tmp_path, monkeypatch, name):
    monkeypatch.delattr("sedmeta.audio.opening._with_ffmpeg")
    (tmp_path / name).write_bytes(CLEAN[name]())
    samples, notes = hear(tmp_path / name)
    with soundfile.SoundFile(tmp_path / name) as file:
        np.testing.assert_array_equal(samples, file.read(file.frames, "float32"))
    assert not notes


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("memo.m4a", "aac", 44_100),
        ("lossless.m4a", "alac", RATE),
        ("raw.aac", "aac", RATE),
        ("memo.3gp", "aac", 8000),
        ("memo.wma", "wmav2", 44_100),
        ("call.webm", "libopus", 48_000),
        ("film.mp4", "aac", 48_000),
        ("film.mov", "pcm_s16le", RATE),
        ("film.mkv", "flac", RATE),
        ("film.avi", "mp2", 44_100),
    ],
)
def test_phone_and_video_formats_are_found_and_read(tmp_path, name, codec, rate):
    write_with_ffmpeg(tmp_path / name, scale(rate), codec, rate, video="film" in name)
    (path,) = find_audio(tmp_path)
    samples, notes = hear(path)
    assert_is_the_scale(samples)
    assert not notes


def test_files_without_usable_sound_are_refused_by_cause(tmp_path):
    write_with_ffmpeg(tmp_path / "film.mp4", None, None, video=True)
    (tmp_path / "a.wav").write_bytes(encoded("WAV"))
    (tmp_path / "twice.wav").write_bytes(encoded("WAV") * 2)
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile a.wav\n")
    (tmp_path / "loop.wav").symlink_to("loop.wav")
    causes = {"film.mp4": "no sound track", "twice.wav": "joined"}
    for name, cause in (causes | dict.fromkeys(["list.m4a", "loop.wav"], "cannot be read")).items():
        with pytest.raises(SedmetaError, match=f"{name}.*{cause}"):
            read_audio(tmp_path / name, RATE)


@pytest.mark.parametrize("signs", [(1, -1), (1, -1, -1, 1), (0, 1, -1)])
def test_channels_in_opposite_phase_do_not_cancel(tmp_path, signs):
    soundfile.write(tmp_path / "a.wav", scale()[:, None] * signs + 0.1, RATE)
    samples, notes = hear(tmp_path / "a.wav")
    assert_is_the_scale(samples - samples.mean())
    assert "opposite phase" in notes


def test_unrelated_channels_are_averaged(tmp_path):
    channels = np.random.default_rng(0).uniform(-1, 1, (SECONDS * RATE, 2)).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", channels, RATE, "FLOAT")
    np.testing.assert_array_equal(hear(tmp_path / "a.wav")[0], channels.mean(1))


@pytest.mark.parametrize(("hertz", "is_lost"), [(3000, False), (45_000, True)])
def test_sound_above_the_band_is_named(tmp_path, hertz, is_lost):
    time = np.arange(8 * 192_000) / 192_000
    calls = 0.5 * np.sin(2 * np.pi * hertz * time) * (time % 1 < 0.01)
    soundfile.write(tmp_path / "bat.wav", calls + 0.001 * np.sin(300 * time), 192_000)
    assert ("above 8000 Hz" in hear(tmp_path / "bat.wav")[1]) == is_lost


def test_links_repeat_no_file_and_all_that_is_passed_over_is_counted(tmp_path):
    others = [f"night/{n}.xyz" for n in range(7)] + ["night/.b.wav", "night/marks.txt"]
    for name in ["night/may/a.wav", "day/b.wav", "far/c.wav", *others]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for name, target in {"self": ".", "up": "..", "latest": "may", "more": "../far"}.items():
        (tmp_path / "night" / name).symlink_to(target)
    notes = []
    with gathering_notices(notes.append):
        found = find_audio(tmp_path / "night")
    assert found == [tmp_path / "night/may/a.wav", tmp_path / "night/more/c.wav"]
    assert "not named as audio (8)" in notes[0] and "(3)" in notes[1]


@pytest.mark.parametrize("seconds", [0, 5])
def test_a_dictaphones_compressed_wav_is_read_past_its_header(tmp_path, seconds):
    early = encoded("WAV", scale()[: seconds * RATE], subtype="IMA_ADPCM")
    start = early.index(b"data") + 8
    (tmp_path / "a.wav").write_bytes(early[:start] + encoded("WAV", subtype="IMA_ADPCM")[start:])
    assert_is_the_scale(hear(tmp_path / "a.wav")[0])
