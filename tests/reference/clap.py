"""Sorting clips by CLAP's embeddings, as one would write it with transformers alone."""

from pathlib import Path

import soundfile
import soxr
import torch
import torch.nn.functional as F


@torch.inference_mode()
def classify(model, clips, support, bfloat16=False):
    """Cosine to each class's mean embedding, in batches of 4, or of 32 on a GPU."""
    import transformers

    device, size = ("cuda", 32) if torch.cuda.is_available() else ("cpu", 4)
    dtype = torch.bfloat16 if bfloat16 else torch.float32
    network = transformers.ClapAudioModelWithProjection.from_pretrained(model, dtype=dtype)
    network, extractor = (
        network.to(device),
        transformers.AutoFeatureExtractor.from_pretrained(model),
    )

    def embed(paths):
        parts = []
        for start in range(0, len(paths), size):
            sounds = (soundfile.read(path, dtype="float32") for path in paths[start : start + size])
            waveforms = [soxr.resample(samples, rate, 48_000) for samples, rate in sounds]
            inputs = extractor(waveforms, sampling_rate=48_000, return_tensors="pt")
            parts.append(network(**inputs.to(device, dtype)).audio_embeds.float())
        return F.normalize(torch.cat(parts))

    folders, paths = sorted(Path(support).iterdir()), sorted(Path(clips).iterdir())
    means = torch.stack([embed(sorted(folder.iterdir())).mean(0) for folder in folders])
    best = (embed(paths) @ F.normalize(means).T).argmax(1).tolist()
    for path, index in zip(paths, best, strict=True):
        print(f"{path.name},{folders[index].name}")
