"""Small corpora in the real layouts."""

import itertools
import json
from pathlib import Path

import numpy as np
import scipy.special
import soundfile

from sedmeta.core.events import Events, FrameScores, Reference
from sedmeta.corpora.clips import nsynth as nsynth_layout
from sedmeta.corpora.clips.esc50 import TEST_CLASSES, VALIDATION_CLASSES
from sedmeta.corpora.detection.layouts import PARTS
from sedmeta.studies.demo import write_recordings
from sedmeta.synthesis.toy_sounds import CLASSES, RATE, toy_scene, toy_sound, write_class_folders


def write_sound(path, kind=0, seconds=0.5, rate=RATE, channels=1, seed=0):
    rng = np.random.default_rng([seed, kind])
    sound = 0.3 * toy_sound(rng, CLASSES[kind % len(CLASSES)], seconds * rate / RATE)
    sound += 0.01 * rng.normal(size=len(sound))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.tile(sound[:, None], channels), rate)
    return path


def class_folders(root):
    write_class_folders(root, clips_per_class=4)
    return root


def esc50(root, clips_per_class=3, seconds=0.5, rate=RATE, training_classes=7):
    names = [*VALIDATION_CLASSES, *TEST_CLASSES, *(f"class_{n}" for n in range(training_classes))]
    rows = ["filename,fold,target,category,esc10,src_file,take"]
    for target, name in enumerate(names):
        for index in range(clips_per_class):
            source, take = 1000 * target + index // 2, "AB"[index % 2]
            file = f"1-{source}-{take}-{target}.wav"
            write_sound(root / "audio" / file, target, seconds, rate, seed=index)
            rows.append(f"{file},1,{target},{name},False,{source},{take}")
    (root / "meta").mkdir()
    (root / "meta" / "esc50.csv").write_text("\n".join(rows) + "\n")
    return root


DESED_PARTS = {
    "train/synthetic21_train/soundscapes": "strong",
    "validation/synthetic21_validation/soundscapes": "strong",
    "train/weak": "weak",
    "train/unlabel_in_domain": "none",
    "validation/validation": "strong",
    "eval/public": "strong",
}


def desed(root, clips=7, seconds=1.0, year=2021, validation_clips=None):
    """From 2022 on, the synthetic clips lie apart, and there are more strong labels."""
    parts = DESED_PARTS | ({"train/strong_label_real": "strong"} if year > 2021 else {})
    for number, (part, kind) in enumerate(parts.items()):
        home = root / "dcase_synth" if year > 2021 and "synthetic" in part else root
        folder = home / "audio" / (f"{part}_16k" if year > 2021 else part)
        folder.mkdir(parents=True)
        rows = [
            {
                "strong": "filename\tonset\toffset\tevent_label",
                "weak": "filename\tevent_labels",
            }.get(kind, "filename")
        ]
        for index in range((part == "validation/validation" and validation_clips) or clips):
            name = f"{index}.wav" if "synthetic" in part else f"Y{number}x{index}_0.000_10.000.wav"
            scene, events = toy_scene(np.random.default_rng([number, index]), CLASSES[:3], seconds)
            soundfile.write(folder / name, scene, RATE)
            rows += {
                "strong": [
                    f"{name}\t{onset:.3f}\t{offset:.3f}\t{label}" for onset, offset, label in events
                ],
                "weak": [f"{name}\t{','.join(label for *_, label in events)}"],
            }.get(kind, [name])
        table = home / "metadata" / f"{part.replace('strong_label_real', 'audioset_strong')}.tsv"
        table.parent.mkdir(parents=True, exist_ok=True)
        table.write_text("\n".join(rows) + "\n")
    return root


def recordings(root):
    write_recordings(root, dict.fromkeys(PARTS, 7), seconds=1.0)
    return root


def detection_case(seed, clips=12, frames=40, classes=3, levels=None, frame_seconds=0.064):
    """Noisy frame scores of random events. With `levels`, the scores have many ties."""
    rng = np.random.default_rng(seed)
    count = 3 * clips
    onset = rng.uniform(0, 0.9 * frames * frame_seconds, count).round(3)
    offset = np.minimum(
        onset + rng.uniform(0.05, 0.4 * frames * frame_seconds, count), frames * frame_seconds
    )
    labels = np.r_[np.arange(classes), rng.integers(classes, size=count - classes)]
    truth = Events(
        rng.integers(clips, size=count), labels, onset, offset.round(3), np.ones(count)
    ).merged()
    logits = rng.standard_normal((clips, frames, classes), np.float32)
    logits[:, 1:] += logits[:, :-1].copy()
    for clip, label, start, stop, _ in truth.rows():
        span = slice(round(start / frame_seconds), round(stop / frame_seconds))
        logits[clip, span, label] += rng.uniform(2, 9)
        logits[clip, span, label - 1] += rng.uniform(0, 3)
    values = scipy.special.expit(np.subtract(logits, 3, out=logits), out=logits)
    values = values if levels is None else np.ceil(values * levels) / (levels + 1)
    # Longer than their frames, so that a handful of clips leaves room for false positives.
    durations = np.full(clips, max(10, 1000 / clips))
    reference = Reference(
        [f"{n}.wav" for n in range(clips)], [f"c{n}" for n in range(classes)], truth, durations
    )
    return FrameScores.uniform(values, frame_seconds), reference


def nsynth(root):
    split = json.loads(Path(nsynth_layout.__file__).with_name("nsynth_split.json").read_text())
    instruments = [
        *split["validation"][:3],
        *split["test"][:5],
        *(f"synth_lead_synthetic_9{n}" for n in range(5)),
    ]
    for part, pitches in {"train": (60, 61), "valid": (62,), "test": (63,)}.items():
        examples = {}
        for kind, instrument in enumerate(instruments):
            for pitch in pitches:
                name = f"{instrument}-{pitch:03}-100"
                write_sound(root / f"nsynth-{part}/audio/{name}.wav", kind, seed=pitch)
                examples[name] = {"instrument_str": instrument, "pitch": pitch, "qualities": [0]}
        (root / f"nsynth-{part}/examples.json").write_text(json.dumps(examples))
    return root


def urbansound8k(root):
    rows = ["slice_file_name,fsID,start,end,salience,fold,classID,class"]
    for kind, index in itertools.product(range(6), range(3)):
        name, fold = f"{kind}{index // 2}-{kind}-0-{index}.wav", index + 1
        write_sound(
            root / f"audio/fold{fold}/{name}",
            kind,
            rate=(8000, 44_100, 96_000)[index],
            channels=fold,
        )
        rows.append(f"{name},{kind}{index // 2},0,0.5,1,{fold},{kind},street_{kind}")
    (root / "metadata").mkdir()
    (root / "metadata/UrbanSound8K.csv").write_text("\n".join(rows))
    return root


def dcase_task5(root):
    """Both subsets use the same codes, and the last code has a single event."""
    codes = [f"c_{n}" for n in range(18)]
    for subset, rate in {"BV": 24_000, "HT": 6000}.items():
        path = write_sound(root / "Training_Set" / subset / "a.wav", seconds=27, rate=rate)
        rows = [",".join(["Audiofilename", "Starttime", "Endtime", *codes])]
        for index in range(52):
            marks = ["POS" if n == index // 3 else "UNK" if n == 0 else "NEG" for n in range(18)]
            rows.append(",".join(["a.wav", str(index / 2), str(index / 2 + 0.3), *marks]))
        path.with_suffix(".csv").write_text("\n".join(rows))
    return root


def write_calls(path, count=20, rate=16_000, hertz=2500, seed=0, mimics_from=None):
    """Rising calls among falling ones, over noise. Returns the rising ones' times.

    From the call `mimics_from` on, those between rise too, but with a gap in the middle.
    """
    rng, time = np.random.default_rng(seed), np.arange(round(0.15 * rate)) / rate
    sound, calls = 0.01 * rng.normal(size=(count + 1) * rate), []
    for index in range(2 * count):
        mimics = index % 2 and mimics_from is not None and index >= 2 * mimics_from
        slope = 1 if index % 2 == 0 or mimics else -1
        pitch = hertz * rng.uniform(0.99, 1.01) * (1 + 0.3 * slope * (time / 0.075 - 1))
        call = np.sin(2 * np.pi * np.cumsum(pitch) / rate) * np.hanning(len(time)) ** 0.3
        onset = round(0.3 + index / 2 + rng.uniform(0, 0.2), 3)
        gap = np.abs(time - 0.075) < 0.015 * mimics
        sound[round(onset * rate) :][: len(time)] += rng.uniform(0.1, 0.3) * call * ~gap
        calls += [] if index % 2 else [(onset, round(onset + 0.15, 3))]
    soundfile.write(path, sound, rate)
    return calls


def write_with_ffmpeg(path, samples, codec, rate=RATE, format=None, video=False):
    """Mono samples in a format that libsndfile cannot write; None for a silent film."""
    import av

    with av.open(str(path), "w", format) as container:
        film = video and container.add_stream("mpeg4", 1, width=16, height=16)
        sound = samples is not None and container.add_stream(codec, rate, layout="mono")
        if film:
            container.mux([*film.encode(av.VideoFrame(16, 16, "yuv420p")), *film.encode()])
        if sound:
            sound.codec_context.bit_rate = min(64_000, 4 * rate)
            frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "flt", "mono")
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*sound.encode(frame), *sound.encode()])
    return path
