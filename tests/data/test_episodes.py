import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning import Trainer, seed_everything

from sedmeta.backbones import FewShotCRNN
from sedmeta.corpora.clips.class_split import require_enough_classes, split_classes
from sedmeta.data import EpisodeDataModule
from sedmeta.data.episode_sampler import EpisodeSampler
from sedmeta.methods import MAML


@given(st.integers(2, 5), st.integers(1, 5), st.integers(1, 3), st.integers(0, 10**6))
def test_episodes_are_well_formed(ways, shots, queries, seed):
    rng = np.random.default_rng(seed)
    # Each class can be split by recording in one way at least; the last has a single recording.
    sources = [["s"] * shots + ["q"] * queries + list("abb")[: rng.integers(4)] for _ in range(5)]
    sources.append(["only"] * (shots + queries))
    owner = np.repeat(range(6), [len(names) for names in sources])
    names = np.concatenate(sources)
    classes, support, query = EpisodeSampler(sources, ways, shots, queries, True).draw(rng, 20)
    assert (owner[support] == classes.repeat(shots, 1)).all()
    assert (owner[query] == classes.repeat(queries, 1)).all()
    for task in range(20):
        assert len(set(classes[task])) == ways
        assert len({*support[task], *query[task]}) == ways * (shots + queries)
        sides = [{(owner[c], names[c]) for c in side[task]} for side in (support, query)]
        assert sides[0] & sides[1] <= {(5, "only")}


def test_the_papers_episodes_draw_every_pair_alike():
    sampler = EpisodeSampler([["x", "x", "y"]], 1, 1, 1, separate_sources=False)
    _, support, query = sampler.draw(np.random.default_rng(0), 6000)
    _, counts = np.unique(3 * support + query, return_counts=True)
    assert counts == pytest.approx([1000] * 6, rel=0.1)


@given(st.integers(2, 9), st.integers(0, 100))
def test_the_automatic_split_serves_the_least_number_of_classes_it_asks_for(ways, extra):
    classes = [f"class {n}" for n in range(2 * ways + 2 + extra)]
    splits = split_classes(classes, ways)
    require_enough_classes(splits, ways)
    assert not split_classes(classes[: 2 * ways + 1], ways)["validation"]
    assert sorted(name for names in splits.values() for name in names) == sorted(classes)


def set_up(root, **options):
    data = EpisodeDataModule(root, "esc50", tasks=3, test_tasks=4, **options)
    data.trainer = Trainer(accelerator="cpu", logger=False)
    data.trainer.strategy.connect(MAML(FewShotCRNN()))
    data.setup("fit")
    return data


def test_training_follows_the_seed_and_step_and_the_test_neither(esc50):
    data = set_up(esc50)
    first, test = data.training_batch(7).query, next(iter(data.test_dataloader())).query
    assert not torch.equal(data.training_batch(8).query, first)
    assert torch.equal(data.training_batch(7).query, first)
    seed_everything(1)
    assert not torch.equal(data.training_batch(7).query, first)
    augmented = set_up(esc50, augment_support="test")
    assert torch.equal(next(iter(augmented.test_dataloader())).query, test)


@pytest.mark.parametrize(
    ("scope", "sizes"),
    [("none", (5, 5)), ("train", (15, 5)), ("test", (5, 15)), ("both", (15, 15))],
)
def test_support_augmentation_keeps_to_its_scope(esc50, scope, sizes):
    data = set_up(esc50, augment_support=scope)
    batches = data.training_batch(0), next(iter(data.val_dataloader()))
    for batch, size in zip(batches, sizes, strict=True):
        assert batch.support_labels.tolist() == [0, 1, 2, 3, 4] * (size // 5)
        assert len(batch.support[0].unique(dim=0)) == size


def test_validation_uses_as_many_ways_as_it_has_classes(esc50):
    data = set_up(esc50, ways=7)
    assert (data.training_batch(0).ways, next(iter(data.val_dataloader())).ways) == (7, 5)


def test_borrowed_training_clips_are_never_queries():
    sampler = EpisodeSampler([list("abcd"), list("abc")], 2, 2, 1, True, fixed_support=True)
    _, support, query = sampler.draw(np.random.default_rng(0), 50)
    assert (set(support.flat), set(query.flat)) == ({0, 1, 4, 5}, {2, 3, 6})
