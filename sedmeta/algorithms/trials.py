"""The work on which MAML's fast paths are compared with the plain ones.

Each is a single pass, as the inner steps would blow rounding errors up to the size of a fault.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from sedmeta.algorithms.inner_loop import InnerLoop, as_leaves, in_passes
from sedmeta.backbones.contract import evaluating
from sedmeta.backbones.few_shot_crnn import FewShotCRNN
from sedmeta.ops.precision import differentiate, widened
from sedmeta.ops.tape import Tape


def triton_trial(backbone: FewShotCRNN, tasks: Tensor, fast: bool) -> Sequence[Tensor]:
    """The first block's output for `(tasks, clips, bands, frames)`, and two orders of gradient."""
    first = ((k, v) for k, v in backbone.named_parameters() if k.split(".")[1] == "0")
    weights = as_leaves({name: value.expand(len(tasks), *value.shape) for name, value in first})
    kernel, backbone.uses_triton = [weights["convs.0.weight"]], fast
    maps = widened(backbone.first_block(weights, backbone.prepare_tasks(tasks)))
    (slope,) = differentiate(maps.pow(3).mean(), kernel, create_graph=True)
    return [maps, slope, *differentiate(slope.square().sum(), kernel)]


def vmap_trial(inner_loop: InnerLoop, tasks: Tensor, fast: bool) -> Sequence[Tensor]:
    """Embeddings of `(tasks, clips, bands, frames)`, gradients, and those of the scoring pass."""
    classifier = inner_loop.classifier

    def one_pass(clips: Tensor) -> list[Tensor]:
        weights, statistics = inner_loop.initial_weights(len(clips)), Tape()
        prepared, network = classifier.prepare(clips), classifier.embed
        if fast:  # dropout's masks differ between the paths, so it can only show that it runs
            network(weights, prepared)
        with evaluating(classifier):
            embeddings = network(weights, prepared)
            parts = differentiate(embeddings.logsumexp(-1).sum(), list(weights.values()))
            with torch.no_grad():
                with statistics.recording():
                    network(weights, prepared)
                with statistics.replaying():
                    scored = network(weights, classifier.prepare(clips))
        return [embeddings, torch.cat([part.reshape(len(clips), -1) for part in parts], 1), scored]

    return in_passes(one_pass, len(tasks) if fast else 1, tasks)
