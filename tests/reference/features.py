"""Features as most training code computes them: torchaudio's transforms, one file after another."""

import soundfile
import torch
import torchaudio


def log_mel(waveform, dtype=torch.float64):
    """The few-shot front end, before its global standardisation."""
    waveform = (waveform - waveform.mean()) / waveform.std(correction=0)
    mel = torchaudio.transforms.MelSpectrogram(
        16_000,
        1024,
        hop_length=512,
        n_mels=128,
        norm="slaney",
        mel_scale="slaney",
        pad_mode="constant",
    )
    return torchaudio.transforms.AmplitudeToDB()(mel.to(dtype)(waveform.to(dtype)))


def of_files(paths, rate):
    resample = torchaudio.transforms.Resample(rate, 16_000)
    mel = torchaudio.transforms.MelSpectrogram(
        16_000, 1024, hop_length=512, n_mels=128, mel_scale="slaney"
    )
    features = []
    for path in paths:
        samples, _ = soundfile.read(path, dtype="float32", always_2d=True)
        waveform = resample(torch.from_numpy(samples).mean(1))
        features.append(
            10 * mel((waveform - waveform.mean()) / waveform.std()).clamp(min=1e-10).log10()
        )
    return torch.stack(features)
