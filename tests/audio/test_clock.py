import struct

import numpy as np
import pytest
import soundfile

from sedmeta.audio.clock import read_clock
from sedmeta.audio.decoding import inspect_audio


def chunk(name, content, pad=True):
    return struct.pack("<4sI", name, len(content)) + content + b"\0" * (pad and len(content) % 2)


def write_wav(path, before=b"", after=b""):
    form = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 8000, 16_000, 2, 16))
    path.write_bytes(chunk(b"RIFF", b"WAVE" + form + before + chunk(b"data", bytes(1600)) + after))
    return path


def audiomoth(comment):
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", comment.encode().ljust(384, b"\0")))


def start_of(path):
    clock = read_clock(path)
    return clock and clock.start.isoformat()


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("20240501_053000", "2024-05-01T05:30:00"),
        ("24F3190361DA539A_20240501_053000", "2024-05-01T05:30:00"),
        ("S4A01234_0+1_20240501$053000", "2024-05-01T05:30:00"),
        ("12345678_20240501_053000", "2024-05-01T05:30:00"),
        ("20190101_20240501_053000", "2024-05-01T05:30:00"),
        ("pond 2024-05-01 05.30.00", "2024-05-01T05:30:00"),
        ("20240501T053000Z", "2024-05-01T05:30:00+00:00"),
        ("Swift_20240501_053000(-0500)", "2024-05-01T05:30:00-05:00"),
        ("20240501T053000+1000_site", "2024-05-01T05:30:00+10:00"),
        ("20240501_053000-0600", "2024-05-01T05:30:00"),
        ("5122.240501053000", "2024-05-01T05:30:00"),
        ("5E9089F0", "2020-04-10T15:00:00+00:00"),
        ("20240501_053000T", None),
        ("20241301_053000", None),
        ("19700101_000010", None),
        ("20240501", None),
        ("60123456", None),
        ("5e9089f0", None),
        ("Y0_K6OKtoBBU_30.000_40.000", None),
    ],
)
def test_the_time_in_a_name(tmp_path, stem, expected):
    assert start_of(write_wav(tmp_path / f"{stem}.WAV")) == expected


@pytest.mark.parametrize(
    ("words", "zone"),
    [
        ("by AudioMoth", "+00:00"),
        ("(UTC) by AudioMoth", "+00:00"),
        ("(UTC+1) by AudioMoth", "+01:00"),
        ("(UTC-10) during deployment", "-10:00"),
        ("(UTC-3:30) by AudioMoth", "-03:30"),
        ("(UTC-0:30) by AudioMoth", "-00:30"),
    ],
)
def test_audiomoths_comment(tmp_path, words, zone):
    comment = f"Recorded at 23:59:58 01/05/2024 {words} 24F3190361DA539A at medium gain."
    assert start_of(write_wav(tmp_path / "a.wav", audiomoth(comment))) == (
        f"2024-05-01T23:59:58{zone}"
    )
    with soundfile.SoundFile(tmp_path / "a.flac", "w", 8000, 1) as file:
        file.comment = comment
        file.write(np.zeros(800))
    assert start_of(tmp_path / "a.flac") == f"2024-05-01T23:59:58{zone}"


@pytest.mark.parametrize("padded", [True, False])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("Timestamp:  2012-03-29T23:59:59+04:00\n", "2012-03-30T00:00:09+04:00"),
        ("Timestamp:2012-03-29 03:58:01.250-4:00\0\0", "2012-03-29T03:58:11.250000-04:00"),
        ("Timestamp: 2012-03-29T03:58:01Z\nTE: 10", "2012-03-29T03:58:02+00:00"),
        ("Timestamp: 2012-03-29T03:58:01\nTE: 10\nSamplerate: 8000", "2012-03-29T03:58:11"),
    ],
)
def test_ten_seconds_into_a_guano_file(tmp_path, fields, expected, padded):
    guano = chunk(b"guan", f"GUANO|Version: 1.0\n{fields}".encode())
    path = write_wav(tmp_path / "a.wav", after=chunk(b"wamd", b"odd", padded) + guano)
    assert read_clock(path).at(10).isoformat() == expected
    assert inspect_audio(path).seconds == 0.1


@pytest.mark.parametrize(("time", "is_told"), [("073000", False), ("053100", True)])
def test_the_header_comes_before_the_name(tmp_path, caplog, time, is_told):
    header = audiomoth("Recorded at 05:30:00 01/05/2024 (UTC) by AudioMoth")
    assert start_of(write_wav(tmp_path / f"20240501_{time}.wav", header)) == (
        "2024-05-01T05:30:00+00:00"
    )
    assert ("different times" in caplog.text) == is_told
