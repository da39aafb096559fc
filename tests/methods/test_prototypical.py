import pytest
import torch
from lightning import Trainer

from sedmeta.audio import LogMel
from sedmeta.backbones import FewShotCRNN
from sedmeta.data import EpisodeDataModule
from sedmeta.methods import MetaBaseline, ProtoNet, SimpleShot


def unit(vectors):
    return vectors / vectors.norm(dim=-1, keepdim=True)


def plain_logits(model, query, support):
    """`support` is `(ways, shots, width)`."""
    if isinstance(model, MetaBaseline):
        return model.scale * unit(query) @ unit(support.mean(1)).T
    if isinstance(model, SimpleShot):
        return (
            -5 * torch.cdist(unit(query - model.centre), unit(support - model.centre).mean(1)) ** 2
        )
    return -(torch.cdist(query, support.mean(1)) ** 2)


@pytest.mark.parametrize("method", [ProtoNet, SimpleShot, MetaBaseline])
def test_each_method_learns_and_scores_by_its_definition(method, class_folders, device):
    model = method(
        FewShotCRNN(width=16, blocks=2), LogMel(mels=24), dropout=0.0, learning_rate=0.01
    )
    data = EpisodeDataModule(
        class_folders, shots=2, tasks=2, validation_tasks=5, test_tasks=100, steps_per_epoch=40
    )
    trainer = Trainer(
        accelerator=device.type,
        devices=1,
        precision=64,
        max_epochs=1,
        logger=False,
        enable_checkpointing=False,
    )
    trainer.fit(model, data)
    assert trainer.test(model, data, verbose=False)[0]["test/acc"] > 0.6

    batch = next(iter(data.test_dataloader()))
    with torch.no_grad():
        model.eval()
        alone = torch.cat([model(clip[None]) for clip in batch.query[7]])
        expected = plain_logits(model, alone, model(batch.support[7]).unflatten(0, (5, 2)))
        torch.testing.assert_close(model.score_episodes(batch)[0][7], expected)
        torch.testing.assert_close(
            model.adapt(batch.support[7:8], batch.support_labels, 5)(batch.query[7:8])[0], expected
        )
