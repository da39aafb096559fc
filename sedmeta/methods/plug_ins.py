"""Users' modules beside the backbone. An augmentation sees the clips of all ranks together."""

from torch import Tensor, nn

from sedmeta.core.batches import Episodes, MixedClips
from sedmeta.core.errors import require
from sedmeta.ops.ranks import gather_rows, own_share


def augmented_episodes(augmentation: nn.Module, batch: Episodes) -> Episodes:
    """A clip's place in its task is its label, so there are no targets to change."""
    sides = []
    for side in (batch.support, batch.query):
        whole = gather_rows(side.float(), batch.total_tasks)
        clips, _ = _apply(augmentation, whole.flatten(0, 1), None)
        sides.append(clips.reshape(whole.shape)[own_share(batch.total_tasks)])
    return batch._replace(support=sides[0], query=sides[1])


def augmented_clips(augmentation: nn.Module, batch: MixedClips) -> MixedClips:
    """The strong, the weak and the unlabelled clips in turn, each with their own targets."""
    features = batch.features.clone()
    targets = [batch.frame_targets.clone(), batch.clip_targets.clone(), None]
    for own, own_targets, total in zip(batch.split(features), targets, batch.totals, strict=True):
        if total:
            given = None if own_targets is None else gather_rows(own_targets, total)
            clips, changed = _apply(augmentation, gather_rows(own, total), given)
            own.copy_(clips[own_share(total)].clone())
            if own_targets is not None:
                own_targets.copy_(changed[own_share(total)].clone())
    return batch._replace(features=features, frame_targets=targets[0], clip_targets=targets[1])  # type: ignore[arg-type]


def _apply(
    augmentation: nn.Module, features: Tensor, targets: Tensor | None
) -> tuple[Tensor, Tensor]:
    result = augmentation(features, targets)
    given, found = (
        [tuple(x.shape) if isinstance(x, Tensor) else x for x in pair]
        for pair in ((features, targets), result if isinstance(result, tuple | list) else [result])
    )
    require(
        found == given,
        f"The augmentation {type(augmentation).__name__} must return (features, targets) in the "
        f"shapes that it is given, {given}, and not {found}.",
    )
    return result
