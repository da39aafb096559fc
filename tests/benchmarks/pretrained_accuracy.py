"""`python -m tests.benchmarks.pretrained_accuracy URBANSOUND8K`: how well `classify` sorts it.

Each of 100 draws takes examples of every class, and sorts all clips of the other recordings.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torchmetrics.functional.classification import multiclass_calibration_error

from sedmeta.backbones import HuggingFaceEmbeddings
from sedmeta.backbones.pretrained.loading import load_weights
from sedmeta.backbones.pretrained.text import SoundNames
from sedmeta.corpora.clips.urbansound8k import read
from sedmeta.data.store import FeatureStore
from sedmeta.heads.classifier import prototypes
from sedmeta.inference.classify.classes import in_words
from sedmeta.inference.classify.embedding_classifier import EmbeddingClassifier, Examples
from tests.pretrained import CLAP


class Corpus:
    def __init__(self, root):
        clips, frontend = read(root).clips, HuggingFaceEmbeddings(CLAP, pooled=True)
        stored = FeatureStore(frontend, 4.0).load([clip.excerpt for clip in clips])
        self.embeddings = stored.read(np.arange(len(clips)))[..., 0].double()
        classes, self.labels = np.unique([clip.label for clip in clips], return_inverse=True)
        self.sources = np.array([clip.source for clip in clips])
        self.names = SoundNames(frontend.family, list(map(in_words, classes))).similarity
        projection = load_weights(CLAP, frontend.family.config, ("",)).audio_projection
        self.projected = projection(self.embeddings.float()).double()

    def draw(self, rng, shots):
        """Indices `(classes, shots)` of examples, and those of the other recordings' clips."""
        own = (np.flatnonzero(self.labels == label) for label in np.unique(self.labels))
        chosen = np.array([rng.choice(indices, shots, replace=False) for indices in own])
        return chosen, np.flatnonzero(~np.isin(self.sources, self.sources[chosen]))

    def examples(self, chosen):
        labels = torch.arange(len(chosen)).repeat_interleave(chosen.shape[1])
        places = [np.unique(self.sources[own], return_inverse=True)[1] for own in chosen]
        return Examples(self.embeddings[chosen.ravel()], labels, torch.tensor(np.ravel(places)))


def closed_set(corpus, rng, shots):
    chosen, rest = corpus.draw(rng, shots)
    examples, scores = corpus.examples(chosen), {}
    for name, vectors in {"projected": corpus.projected, "pooled": corpus.embeddings}.items():
        means = prototypes(F.normalize(vectors[chosen.ravel()]), examples.labels, len(chosen))
        scores[f"plain cosine, {name}"] = vectors[rest] @ F.normalize(means).T
    for name, given in {
        "--support": (examples, None),
        "--labels": (None, corpus.names),
        "both": (examples, corpus.names),
    }.items():
        scores[name] = EmbeddingClassifier(*given, None, True)(corpus.embeddings[rest])
    return scores, corpus.labels[rest]


def open_set(corpus, rng, shots):
    """Five classes are wanted. Three others give the background, and two are never shown."""
    (chosen, rest), order = corpus.draw(rng, shots), rng.permutation(10)
    examples, queries = corpus.examples(chosen[order[:5]]), corpus.embeddings[rest]
    background = corpus.embeddings[chosen[order[5:8]].ravel()]
    plain = EmbeddingClassifier(examples, None, None, True)(queries)
    scores = {
        "--support --background": EmbeddingClassifier(examples, None, background, True)(queries),
        "--labels --background": EmbeddingClassifier(
            None, lambda own: corpus.names(own)[:, order[:5]], background, True
        )(queries),
        "--support --threshold 0.8": F.pad(plain, (0, 1), value=0.8),
    }
    return scores, np.argsort(order)[corpus.labels[rest]]


def pooled_draws(task, corpus, shots):
    rng, scores, truths = np.random.default_rng(0), defaultdict(list), []
    for _ in range(100):
        own, truth = task(corpus, rng, shots)
        truths.append(torch.from_numpy(truth))
        for name, values in own.items():
            scores[name].append(values)
    return {name: torch.cat(values) for name, values in scores.items()}, torch.cat(truths)


@torch.no_grad()
def main(root):
    corpus = Corpus(Path(root))
    for shots in (1, 5):
        scores, truth = pooled_draws(closed_set, corpus, shots)
        for name, values in scores.items():
            line = f"{shots}-shot {name}: right {(values.argmax(1) == truth).double().mean():.1%}"
            if not name.startswith("plain"):
                error = multiclass_calibration_error(values, truth, 10, n_bins=10)
                line += f", confidence {values.amax(1).mean():.1%}, calibration error {error:.1%}"
            print(line)
    scores, truth = pooled_draws(open_set, corpus, 5)
    kinds = {
        "wanted": truth < 5,
        "like the background": (truth >= 5) & (truth < 8),
        "new": truth >= 8,
    }
    for name, values in scores.items():
        right = (values.argmax(1) == truth.clamp(max=5)).double()
        print(f"5-shot {name}:", *(f"{k} {right[own].mean():.1%};" for k, own in kinds.items()))


if __name__ == "__main__":
    main(sys.argv[1])
