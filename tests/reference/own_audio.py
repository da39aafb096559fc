"""Detection and synthesis as a short script would do them: whole files, one thing at a time."""

import numpy as np
import soundfile
import torch
import torchaudio
from scipy import signal

from tests.reference import decoding


@torch.no_grad()
def detect(network, path):
    """With the DCASE baseline's features, in windows of 10 s that overlap by 2 s."""
    samples, rate = soundfile.read(path, dtype="float32")
    waveform = torchaudio.functional.resample(torch.from_numpy(samples), rate, 16_000)
    mel = torchaudio.transforms.MelSpectrogram(
        16_000, 2048, hop_length=256, window_fn=torch.hamming_window, power=1
    )
    device, scores = next(network.parameters()).device, []
    for windows in waveform.unfold(0, 160_000, 128_000).split(24):
        levels = (20 * mel.to(device)(windows.to(device)).clamp(min=1e-5).log10()).clamp(-50, 80)
        levels -= levels.amin((1, 2), keepdim=True)
        scores.append(network(levels / levels.amax((1, 2), keepdim=True))[1][:, 15:140].cpu())
    return decoding.events(torch.cat(scores).flatten(0, 1)[None].numpy(), 7, 0.5)


def synthesize(paths, out, clips):
    rng = np.random.default_rng(0)
    for index in range(clips):
        scene = signal.lfilter([1], [1, -0.9], rng.normal(size=160_000))
        for path in rng.choice(paths, rng.integers(1, 5)):
            sound, rate = soundfile.read(path)
            sound, start = signal.resample_poly(sound, 16_000, rate), rng.integers(100_000)
            scene[start : start + len(sound)] += (
                sound / sound.std() * scene.std() * 10 ** rng.uniform(0.3, 1.25)
            )
        soundfile.write(out / f"{index}.wav", scene / np.abs(scene).max(), 16_000)
