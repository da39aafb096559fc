"""Applying and testing networks as a short script would: whole files, one thing at a time."""

import functools
from pathlib import Path

import numpy as np
import soundfile
import torch
import torchaudio
from scipy.ndimage import median_filter

from tests.reference import decoding, features, maml, networks
from tests.reference.networks import DEVICE


@torch.no_grad()
def frame_scores(windows):
    """`(windows, 156, 10)` of the DCASE baseline, from `(windows, 160_000)`."""
    network, scores = networks.detector(bfloat16=False).eval(), []
    mel = torchaudio.transforms.MelSpectrogram(
        16_000, 2048, hop_length=256, window_fn=torch.hamming_window, power=1
    ).to(DEVICE)
    for batch in windows.split(24):
        levels = (20 * mel(batch.to(DEVICE)).clamp(min=1e-5).log10()).clamp(-50, 80)
        levels -= levels.amin((1, 2), keepdim=True)
        scores.append(network(levels / levels.amax((1, 2), keepdim=True))[1].cpu())
    return torch.cat(scores)


def detect(path):
    """In windows of 10 s that overlap by 2 s."""
    samples, rate = soundfile.read(path, dtype="float32")
    waveform = torchaudio.functional.resample(torch.from_numpy(samples), rate, 16_000)
    scores = frame_scores(waveform.unfold(0, 160_000, 128_000))[:, 15:140]
    return decoding.events(scores.flatten(0, 1)[None].numpy(), 7, 0.5)


def _adapted_logits(model, support, queries):
    weights = maml.adapt(model, support, torch.arange(5, device=DEVICE), 8, 0.4, 0.1)
    return maml.logits_with_support_statistics(model, weights, support, queries)


def classify(clips, support):
    """From one example each of five classes."""
    examples, queries = (
        features.of_files(sorted(Path(folder).rglob("*.wav")), 44_100).to(DEVICE)
        for folder in (support, clips)
    )
    return _adapted_logits(networks.classifier(5), examples, queries)


def score_maml_tasks(tasks):
    model = networks.classifier(5)
    for _ in range(tasks):
        _adapted_logits(model, *torch.randn(2, 5, 128, 157, device=DEVICE))


@torch.no_grad()
def score_prototype_tasks(tasks):
    model = networks.classifier(64).eval()
    for _ in range(tasks):
        torch.cdist(*model(torch.randn(10, 128, 157, device=DEVICE)).chunk(2)).argmin(0).tolist()


def score_detector(desed):
    """PSDS1 and PSDS2 on the public evaluation set."""
    import sed_scores_eval
    from sed_scores_eval.base_modules.scores import create_score_dataframe

    from sedmeta.metrics.older_pandas import as_in_pandas_2

    paths = sorted(Path(desed, "audio/eval/public").iterdir())
    sounds = [torch.from_numpy(soundfile.read(path, dtype="float32")[0]) for path in paths]
    truth = sed_scores_eval.io.read_ground_truth_events(Path(desed, "metadata/eval/public.tsv"))
    classes = sorted({label for events in truth.values() for *_, label in events})
    tables = {
        path.stem: create_score_dataframe(
            median_filter(scores[:, : len(classes)], (7, 1)), np.arange(157) * 0.064, classes
        )
        for path, scores in zip(paths, frame_scores(torch.stack(sounds)).numpy(), strict=True)
    }
    psds = functools.partial(
        as_in_pandas_2()(sed_scores_eval.intersection_based.psds),
        tables,
        truth,
        dict.fromkeys(tables, 10.0),
        alpha_st=1,
    )
    return (
        psds(dtc_threshold=0.7, gtc_threshold=0.7)[0],
        psds(dtc_threshold=0.1, gtc_threshold=0.1, cttc_threshold=0.3, alpha_ct=0.5)[0],
    )
