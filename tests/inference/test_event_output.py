import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from sedmeta import SedmetaError
from sedmeta.audio.clock import read_clock
from sedmeta.audio.spectrogram import pooled_power
from sedmeta.inference.batch import gather_inputs
from sedmeta.inference.event_output import EventOutput
from sedmeta.tables.events import Annotation, read_event_table

SAMPLES = np.random.default_rng(0).integers(-9000, 9000, (8000, 2), dtype=np.int16)
NAMES = ["20240501_235959.wav", "a.flac", "a.wav", "quiet.wav", "x/c.wav"]


@pytest.fixture
def audio(tmp_path):
    (tmp_path / "audio/x").mkdir(parents=True)
    for name in NAMES:
        soundfile.write(tmp_path / "audio" / name, SAMPLES, 4000)
    return tmp_path / "audio"


def put_out(audio, out, kind="task4", labels=("owl",), onset=1.25, before=None, **options):
    def listen(item):
        if before:
            before(item)
        heard = () if item.name == "quiet.wav" else labels
        return [Annotation(item.name, onset, 1.5, label, 0.75, "POS", 100, 900) for label in heard]

    inputs = gather_inputs(audio, without=options.get("clips"))
    overwrite = options.pop("overwrite", False)
    return EventOutput(out, kind, inputs, [], overwrite, labels, **options).collect(listen)


@pytest.mark.parametrize("kind", ["task4", "raven"])
def test_clock_times_come_last_and_only_where_there_are_any(audio, tmp_path, kind):
    out = tmp_path / "out.txt"
    put_out(audio, out, kind, labels=[""])
    assert out.read_text().splitlines()[1].endswith("\t2024-05-02T00:00:00.250")
    table = read_event_table(out)
    assert table.events[0][1:8] == (1.25, 1.5, "", 0.75, "POS", 100, 900) and not table.remarks
    put_out(audio / "a.wav", out, kind, overwrite=True)
    assert "clock" not in out.read_text().lower()


@pytest.mark.parametrize("kind", ["task4", "task5", "raven", "audacity"])
@pytest.mark.parametrize("numbers", [range(3), range(1, 8)])
def test_shards_at_once_write_what_one_job_does(audio, tmp_path, kind, numbers):
    together = threading.Barrier(len(numbers))

    def job(number):
        together.wait()
        shard = f"{number}/{len(numbers)}"
        return put_out(audio, tmp_path / "shards/out.txt", kind, shard=shard).finished

    def tables(folder):
        return {path.name: path.read_text() for path in (tmp_path / folder).glob("out*")}

    whole = put_out(audio, tmp_path / "whole/out.txt", kind)
    with ThreadPoolExecutor(len(numbers)) as pool:
        assert sorted(item for own in pool.map(job, numbers) for item in own) == sorted(
            whole.finished
        )
    assert tables("shards") == tables("whole") != {}


def test_a_shard_replaces_nothing_unasked(audio, tmp_path, caplog):
    out = tmp_path / "out.csv"

    def onsets(shard, **options):
        put_out(audio, out, shard=shard, **options)
        return [event.onset for event in read_event_table(out).events]

    def refused(shard):
        before = out.read_text()
        with pytest.raises(SedmetaError, match="--overwrite"):
            onsets(shard)
        return out.read_text() == before

    out.write_text("mine")
    assert refused("1/2")
    with caplog.at_level("INFO", "sedmeta"):
        assert onsets("1/2", overwrite=True) == [1.25] * 3
    assert "3 of the 5 recordings. The others are in shards 2." in caplog.text
    assert refused("1/2") and refused("2/3")
    assert onsets("2/2", onset=1) == [1.25, 1, 1.25, 1.25]
    assert onsets("1/2", onset=0, overwrite=True) == [0, 1, 0, 0]
    out.unlink()
    assert onsets("2/2") == [1.25]
    out.write_text(out.read_text() + "edited.wav,1,2\n")
    assert refused("1/2")


def test_an_interrupted_shard_keeps_what_it_finished(audio, tmp_path):
    def interrupt(item):
        if item.name == "c.wav":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        put_out(audio, tmp_path / "out.csv", shard="1/2", before=interrupt)
    assert read_event_table(tmp_path / "out.csv").files == [NAMES[0], "a.wav"]


@pytest.mark.parametrize("shard", ["3", "3/2", "0/0", "-1/2", "/8", ""])
def test_a_shard_that_is_none_is_refused(audio, shard):
    with pytest.raises(SedmetaError, match="I/N"):
        put_out(audio, None, shard=shard)


def test_each_label_gets_a_folder_of_its_own_within_the_clips(audio, tmp_path):
    labels = ["../up", "/tmp", "a/b", "a%2Fb", "..", ".x", "", "CON", "鳥" * 99, "鳥" * 100, "a\nb"]
    clips = tmp_path / "out/clips"
    put_out(audio / "a.wav", None, labels=labels, clips=clips)
    found = list((tmp_path / "out").rglob("*.wav"))
    assert len({path.parent for path in found}) == len(labels) == len(gather_inputs(clips))
    assert {path.parent.parent for path in found} == {clips}


def test_a_clip_has_its_events_samples_and_clock_time(audio):
    put_out(audio, None, clips=audio / "clips")
    first, *others = sorted((audio / "clips/owl").iterdir())
    assert (first.name, len(others)) == ("20240501_235959_00001.2500-00001.5000.wav", 3)
    for path in (first, *others):
        np.testing.assert_array_equal(soundfile.read(path, dtype="int16")[0], SAMPLES[5000:6000])
    assert read_clock(first).start.isoformat() == "2024-05-02T00:00:00.250000"


def test_clips_are_replaced_only_when_asked_and_are_never_searched(audio):
    clips = audio / "clips"
    put_out(audio, None, labels=["owl", "jay"], clips=clips)
    with pytest.raises(SedmetaError, match="--overwrite"):
        put_out(audio, None, onset=1, clips=clips)
    assert len(put_out(audio, None, onset=1, clips=clips, overwrite=True).finished) == len(NAMES)
    assert sorted(str(path.relative_to(clips)) for path in clips.glob("*/c_*")) == [
        "jay/c_00001.2500-00001.5000.wav",
        "owl/c_00001.0000-00001.5000.wav",
    ]
    with pytest.raises(SedmetaError, match="holds the recordings"):
        put_out(audio, None, clips=audio)


def test_a_spectrogram_in_blocks_is_that_of_the_whole():
    samples = SAMPLES[:, 0] / 2**15
    frames = np.array([samples[start : start + 64] for start in range(0, 7937, 24)])
    plain = np.abs(np.fft.rfft(frames * np.hanning(66)[1:-1], 128)) ** 2
    blocks = np.split(samples.astype(np.float32), [10, 1000, 1001, 5000])
    np.testing.assert_allclose(
        pooled_power(blocks, 64, 24, 5, 128), plain[:330].reshape(66, 5, -1).mean(1), rtol=1e-4
    )
