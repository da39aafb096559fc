import numpy as np
import pytest
import soundfile
from scipy import signal

import sedmeta as package
from sedmeta.synthesis.acoustics import equalise, reverberate
from sedmeta.synthesis.clutter import ambience, distractor, rumble
from sedmeta.synthesis.lulls import lulls
from sedmeta.synthesis.mixing import isolate, level
from sedmeta.synthesis.sources import divide_distractors
from sedmeta.synthesis.variants import stretch, vary
from sedmeta.tables.events import read_event_table
from tests.generated import RATE, write_sound


def tone(hertz, seconds, rate=RATE):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate).astype(np.float32)


def pitch_of(samples):
    return np.abs(np.fft.rfft(samples, 4 * RATE)).argmax() / 4


def share_at(hertz, samples):
    frequencies, power = signal.welch(samples, RATE, nperseg=512)
    return power[np.abs(frequencies - hertz) < 70].sum() / power.sum()


@pytest.mark.parametrize("length", [7000, 12_345, 16_001, 31_000])
def test_stretching_keeps_the_pitch_and_the_level(length):
    stretched = stretch(tone(440, 1), length, RATE)
    assert len(stretched) == length
    assert pitch_of(stretched) == pytest.approx(440, abs=2)
    assert level(stretched) == pytest.approx(0.5**0.5, rel=0.02)


@pytest.mark.parametrize(("semitones", "speed"), [(3, 1), (0, 1.5), (3, 1.5)])
def test_pitch_and_speed_vary_apart_and_the_spans_follow(semitones, speed):
    silence = np.zeros(RATE, np.float32)
    sound = isolate(np.r_[tone(1000, 0.5), silence, tone(1000, 0.5)], RATE, 9 * RATE)
    shifts, lengths = [], []
    for seed in range(25):
        take = vary(np.random.default_rng(seed), sound, RATE, 9 * RATE, semitones, speed)
        labelled = np.zeros(len(take.samples), bool)
        for start, stop in take.spans:
            labelled[start:stop] = True
            loud = np.flatnonzero(np.abs(take.samples[start:stop]) > 0.1)
            assert max(loud[0], stop - start - loud[-1]) <= 0.011 * RATE
        assert np.sum(np.abs(take.samples[~labelled]) > 0.1) < 0.001 * RATE
        shifts.append(12 * np.log2(pitch_of(take.samples[: take.spans[0][1]]) / 1000))
        lengths.append(np.log(take.spans[0][1] / (0.5 * RATE)))
    for seen, most in (shifts, semitones), (lengths, np.log(speed)):
        assert most - 0.06 <= np.ptp(seen) <= 2 * most + 0.12


@pytest.mark.parametrize("seconds", [0.005, 0.019])
def test_a_short_call_is_kept_whole(seconds):
    sound = isolate(tone(3000, seconds), RATE, RATE)
    for seed in range(5):
        take = vary(np.random.default_rng(seed), sound, RATE, RATE, 1, 1.2)
        assert take.spans == [(0, pytest.approx(seconds * RATE, rel=0.07))]


def test_a_call_is_not_raised_out_of_the_band():
    sound = isolate(tone(7000, 0.3), RATE, RATE)
    for seed in range(10):
        take = vary(np.random.default_rng(seed), sound, RATE, RATE, 6, 1)
        assert share_at(pitch_of(take.samples), take.samples) > 0.9


@pytest.mark.parametrize("seed", range(10))
def test_rooms_and_microphones_delay_nothing_and_remove_no_band(seed):
    rng, click = np.random.default_rng(seed), signal.unit_impulse(RATE, 1000, np.float32)
    room, microphone = reverberate(rng, click, RATE, 0.5), equalise(rng, click, 8)
    for heard in room, microphone:
        assert np.abs(heard[:1000]).max() < 1e-6
        assert np.abs(heard).argmax() in (1000, 1001)
    assert np.linalg.norm(room) == pytest.approx(1, abs=1e-4)
    assert np.abs(room[1002 + RATE // 2 :]).max() < 1e-6 < np.abs(room[1100:]).max()
    response = 20 * np.log10(np.abs(np.fft.rfft(microphone)))
    assert 1 < np.abs(response).max() <= 32


@pytest.mark.parametrize("rate", [1000, 16_000, 768_000])
def test_clutter_is_finite_at_any_rate(rate):
    for rng in map(np.random.default_rng, range(15)):
        made = [make(rng, rate // 5, rate) for make in (ambience, rumble, distractor)]
        assert len(made[0]) == len(made[1]) == rate // 5 >= len(made[2])
        assert all(own.dtype == np.float32 and 0 < level(own) < np.inf for own in made)


def site(rng):
    """A hum, and for half of the time a call that is far quieter than the rumble."""
    samples = tone(3000, 8) + 30 * tone(48, 8) + rng.normal(size=8 * RATE).astype(np.float32) / 3
    for second in range(0, 8, 2):
        start = round((second + rng.random()) * RATE)
        samples[start : start + RATE] += tone(1000, 1)
    return samples / 40


def test_lulls_keep_the_site_and_drop_its_calls():
    rng = np.random.default_rng(0)
    recorded = np.r_[site(rng), np.zeros(4 * RATE, np.float32)]
    quiet = lulls(rng, recorded, RATE, 10 * RATE)
    assert len(quiet) == 10 * RATE
    assert share_at(3000, quiet) == pytest.approx(share_at(3000, recorded), rel=0.2)
    assert share_at(1000, quiet) < 0.03 * share_at(1000, recorded)
    assert lulls(rng, np.zeros(RATE, np.float32), RATE, RATE) is None
    assert lulls(rng, recorded[:100], RATE, RATE) is None


def test_the_field_and_distractors_are_heard_and_not_labelled(tmp_path):
    for number in range(3):
        write_sound(tmp_path / f"events/call/{number}.wav", 0, 0.2, seed=number)
    for folder, samples in {
        "field": site(np.random.default_rng(0)),
        "other": tone(5000, 1),
    }.items():
        (tmp_path / folder).mkdir()
        soundfile.write(tmp_path / folder / "0.wav", samples, RATE)
    options = {"unlabelled": tmp_path / "field", "distractors": tmp_path / "other", "pitch": 0}
    options |= {
        "field_share": 1,
        "distractor_share": 1,
        "clips": 30,
        "seconds": 1,
        "snr": (-20, -20),
    }
    assert not package.synthesize(tmp_path / "events", tmp_path / "a", **options)
    assert read_event_table(tmp_path / "a/strong.tsv").labels == ["call"]

    def stands_out(part, hertz):
        clips = [soundfile.read(path)[0] for path in (tmp_path / "a" / part).iterdir()]
        return np.median([share_at(hertz, c) / share_at(hertz + 300, c) for c in clips]) > 10

    assert [stands_out("strong", 3000), stands_out("strong", 5000)] == [True, True]
    assert [stands_out("test", 3000), stands_out("test", 5000)] == [False, False]
    peaks = [np.abs(soundfile.read(path)[0]).max() for path in (tmp_path / "a/strong").iterdir()]
    assert 15 < 20 * np.log10(max(peaks) / min(peaks)) <= 24


def test_no_distractor_serves_two_parts(tmp_path):
    paths = [write_sound(tmp_path / f"{n}.wav", seed=n % 5) for n in range(8)]
    parts = divide_distractors(paths)
    assert sorted(path for own in parts.values() for path in own) == paths[:5]
    assert all(parts.values())


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--speed=0.8", "speed must lie between 1 and 2"),
        ("--pitch=nan", "pitch must lie between"),
        ("--rumble_share=30", "between 0 and 1"),
        ("--field_share=0.5", "needs the unlabelled"),
        ("--distractors=events/a", "outside the events' folder"),
    ],
)
def test_options_that_cannot_be_met_are_refused(sedmeta, tmp_path, monkeypatch, option, words):
    monkeypatch.chdir(tmp_path)
    write_sound(tmp_path / "events/a/0.wav")
    assert words in sedmeta("synthesize", "events", "--out=a", option).refusal
    assert not (tmp_path / "a").exists()
