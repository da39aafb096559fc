"""`python -m tests.benchmarks.plain_prototypes LAYOUT ROOT`: the baseline of `maml_gb/clap`.

Cosine to the prototypes of CLAP's embeddings, with no training, on that preset's test tasks.
"""

import sys
from pathlib import Path

import torch.nn.functional as F
from lightning import Trainer
from torch import nn

from sedmeta.backbones import EmbeddingAdapter, HuggingFaceEmbeddings
from sedmeta.backbones.pretrained.loading import load_weights
from sedmeta.core.batches import DataSummary
from sedmeta.data import EpisodeDataModule
from sedmeta.heads.classifier import prototypes
from sedmeta.methods.few_shot import FewShotMethod
from tests.pretrained import CLAP


class PlainPrototypes(FewShotMethod):
    def __init__(self, projected):
        super().__init__(EmbeddingAdapter(None), HuggingFaceEmbeddings(CLAP, pooled=True))
        whole = load_weights(CLAP, self.frontend.family.config, ("",))
        self.projection = whole.audio_projection if projected else nn.Identity()

    def embed(self, features):
        return F.normalize(self.projection(features[..., 0].float()), dim=-1)

    def adapt(self, support, labels, ways):
        rows = F.normalize(prototypes(self.embed(support), labels, ways), dim=-1)
        return lambda query, transductive=False: self.embed(query) @ rows.mT


def main(layout, root):
    for projected in (True, False):
        for shots in (1, 5):
            model, seconds = PlainPrototypes(projected), 5.0 if layout == "esc50" else 4.0
            model.size_to(DataSummary([], 5, seconds, ""))  # as if trained, and on no classes
            data = EpisodeDataModule(
                Path(root), layout, seconds, shots=shots, separate_sources=False
            )
            Trainer(barebones=True).test(model, datamodule=data, verbose=False)
            print(f"{projected=}, {shots=}: {model.results['acc']:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
