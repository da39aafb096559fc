import numpy as np
import pytest
import soundfile

import sedmeta as package
from tests.generated import write_calls
from tests.inference.find.helpers import assert_found, audacity_table, task5_table


def write_sweeps(path, rate, lengths, bands):
    """One rising tone for each length and band. Returns their times."""
    rng, slot = np.random.default_rng(0), round(4 * max(lengths) * rate)
    sound, calls = 0.003 * rng.normal(size=slot * (len(lengths) + 1)), []
    for index, (seconds, band) in enumerate(zip(lengths, bands, strict=True), 1):
        pitch = np.linspace(*band, round(seconds * rate))
        first = index * slot - rng.integers(slot // 2)
        sound[first:][: len(pitch)] += 0.2 * np.sin(2 * np.pi * np.cumsum(pitch) / rate)
        calls.append((round(first / rate, 6), round((first + len(pitch)) / rate, 6)))
    soundfile.write(path, sound, rate)
    return calls


@pytest.mark.parametrize(
    ("seconds", "rate", "band"), [(0.0002, 384_000, (90e3, 130e3)), (60, 1000, (150, 250))]
)
def test_clicks_and_minute_long_songs(tmp_path, seconds, rate, band):
    calls = write_sweeps(tmp_path / "a.wav", rate, [seconds] * 8, [band] * 8)
    found = package.find(tmp_path / "a.wav", task5_table(tmp_path / "a.csv", calls)).rows
    assert_found(found, calls[5:], within=seconds / 5)


def test_each_event_has_its_own_length_and_band(tmp_path):
    lengths = [0.1, 0.2, 0.14, 0.12, 0.18, 0.11, 0.22, 0.16]
    bands = [(low, low + 600) for low in (2000, 2800, 2400, 2200, 2600, 2700, 2050, 2350)]
    calls = write_sweeps(tmp_path / "a.wav", 16_000, lengths, bands)
    found = package.find(tmp_path / "a.wav", task5_table(tmp_path / "a.csv", calls)).rows
    assert_found(found, calls[5:], within=0.02)
    np.testing.assert_allclose([(e.low_hz, e.high_hz) for e in found], bands[5:], atol=150)


def test_one_example_is_enough(tmp_path):
    calls = write_calls(tmp_path / "a.wav", count=10)
    found = package.find(tmp_path / "a.wav", audacity_table(tmp_path / "a.txt", calls[:1])).rows
    assert_found(found, calls[1:])


@pytest.mark.parametrize("stray", ["5.1\t5.25\twhip\n", "2\t2\twhip\n", "0\t11\twhip\n"])
def test_a_stray_mark_is_set_aside(tmp_path, caplog, stray):
    calls = write_calls(tmp_path / "a.wav", count=12)
    table = audacity_table(tmp_path / "a.txt", calls[:7], stray)
    assert_found(package.find(tmp_path / "a.wav", table).rows, calls[7:])
    assert "Set aside" in caplog.text and "nothing stands out" not in caplog.text


def test_marks_on_nothing_are_warned_of(tmp_path, caplog):
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.01, 64_000), 16_000)
    package.find(tmp_path / "a.wav", audacity_table(tmp_path / "a.txt", [(1, 1.1), (2, 2.1)]))
    assert "nothing stands out in the marks at 1 s in a.wav" in caplog.text


def test_a_call_under_a_mistyped_label_does_not_hide_the_others(tmp_path):
    calls = write_calls(tmp_path / "a.wav", count=12)
    table = audacity_table(tmp_path / "a.txt", calls[:5], "{}\t{}\twhpi\n".format(*calls[5]))
    found = package.find(tmp_path / "a.wav", table).rows
    assert_found([event for event in found if event.label == "whip"], calls[6:])


def test_a_dropout_and_a_change_of_gain_are_no_events(tmp_path):
    calls = write_calls(tmp_path / "a.wav", count=8)
    hiss = 0.01 * np.random.default_rng(1).normal(size=(6, 80_000))
    soundfile.write(tmp_path / "b.wav", (hiss.T * [1, 0, 0, 1, 20, 1]).T.ravel(), 16_000)
    assert not package.find(tmp_path / "b.wav", task5_table(tmp_path / "a.csv", calls)).rows


@pytest.mark.parametrize("reviewed", [False, True])
def test_false_alarms_teach_a_second_round(tmp_path, reviewed):
    calls = write_calls(tmp_path / "a.wav", count=30, mimics_from=8)
    first = audacity_table(tmp_path / "a.txt", calls[:5])

    def is_right(event):
        return min(abs(event.onset - onset) for onset, _ in calls) < 0.1

    before = package.find(tmp_path / "a.wav", first).rows
    wrong = [event for event in before if not is_right(event)]
    assert len(wrong) > 15
    if reviewed:
        verdicts = dict.fromkeys(wrong[:4], "wrong") | {before[0]: "right"}
        rows = [f"a.wav,{e.onset},{e.offset},,{verdicts.get(e, '')}\n" for e in before]
        second = "filename,onset,offset,event_label,verdict\n" + "".join(rows)
    else:
        rows = [f"a.wav,{e.onset},{e.offset},False alarm\n" for e in wrong[:4]]
        second = "filename,onset,offset,event_label\n" + "".join(rows)
    (tmp_path / "second.csv").write_text(second)
    after = package.find(tmp_path / "a.wav", [first, tmp_path / "second.csv"]).rows
    assert_found(after, calls[5 + reviewed :])
    assert {event.label for event in after} == {"whip"}
