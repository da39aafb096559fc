"""One split's clips, and the batch of episodes that a draw from them gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from sedmeta.audio.augmentation import drop_frames
from sedmeta.core.batches import Episodes
from sedmeta.corpora.clips.records import Clip
from sedmeta.data.episode_sampler import EpisodeSampler
from sedmeta.data.features import Features
from sedmeta.ops.ranks import own_share


@dataclass
class Split:
    """The classes and clips of training, validation or test, with their features."""

    classes: list[str]
    clips: list[Clip]
    sampler: EpisodeSampler
    features: Features
    faster: Features | None  # the speed-changed copies, where the support is augmented

    def episodes(
        self, drawn: Sequence[np.ndarray], gap_share: float, device: torch.device
    ) -> Episodes:
        """This rank's tasks. `drawn` is the sampler's draw, then the places of the gaps."""
        total = len(drawn[0])
        classes, support, query, gaps = (part[own_share(total)] for part in drawn)
        views = [self.features.take(support, device)]
        if self.faster is not None:
            positions = torch.from_numpy(gaps).to(device, non_blocking=True)
            views += [
                self.faster.take(support, device),
                drop_frames(views[0], positions, gap_share),
            ]
        ids = (
            support,
            support + len(self.clips),
            -1 - np.arange(support.size).reshape(support.shape),
        )
        labels = torch.arange(self.sampler.ways, device=device)
        return Episodes(
            support=torch.cat(views, 1),
            support_labels=labels.repeat_interleave(self.sampler.shots).repeat(len(views)),
            query=self.features.take(query, device),
            query_labels=labels.repeat_interleave(self.sampler.queries),
            classes=torch.from_numpy(classes),
            support_ids=torch.from_numpy(np.concatenate(ids[: len(views)], 1)),
            query_ids=torch.from_numpy(query),
            total_tasks=total,
        )
