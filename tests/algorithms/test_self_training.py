import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sedmeta.algorithms import SelfTraining
from sedmeta.algorithms.class_shares import ClassShares
from sedmeta.algorithms.losses import boundary_weights
from sedmeta.audio.overlays import laid_over, reverberated
from sedmeta.core.batches import Clips, MixedClips


def peaks(holds, lowered=0.0):
    """A teacher's, who tells the classes apart well but not perfectly."""
    return (torch.randn(holds.shape) + 4 * holds - 3 - lowered).sigmoid()


def listen(shares, true_shares, is_untaught=True, lowered=0.0):
    for _ in range(8):
        tags, truth = (torch.rand(256, len(true_shares)) < p for p in (0.3, true_shares))
        heard = peaks(truth, lowered)
        shares.update(shares.count(heard, peaks(tags, lowered), tags, ~tags), is_untaught)
    return heard, truth


@pytest.mark.parametrize("lowered", [0.0, 6.0])
def test_shares_follow_the_data_for_absent_rare_and_common_classes(lowered):
    """Also where the teacher is so unsure that no score nears a half."""
    true_shares, shares = torch.tensor([0, 0.03, 0.2, 0.8]), ClassShares(4)
    heard, truth = listen(shares, true_shares, lowered=lowered)
    torch.testing.assert_close(shares.estimate()[0], true_shares, atol=0.02, rtol=0.25)
    positive, negative = shares.sort(heard)
    assert not (positive & ~truth).any()
    assert (negative & truth).sum() <= 0.01 * truth.sum()
    assert (positive.sum(0) > 0.35 * truth.sum(0))[2:].all()
    assert negative[:, 0].float().mean() > 0.9


def test_a_class_that_the_teacher_has_not_learnt_or_met_gets_no_labels():
    shares, tags = ClassShares(2), torch.rand(500, 2) < torch.tensor([0.3, 0])
    shares.update(shares.count(torch.rand(500, 2), torch.rand(500, 2), tags, ~tags), True)
    assert not torch.stack(shares.sort(torch.rand(50, 2))).any()


def test_a_share_cannot_grow_on_the_teachers_own_mistakes():
    shares = ClassShares(1)
    listen(shares, torch.tensor([0.05]))
    heard, _ = listen(shares, torch.tensor([0.6]), is_untaught=False)
    assert 0 < shares.sort(heard)[0].float().mean() < 0.1


@given(st.floats(-20, 20), st.floats(-60, 60))
def test_an_overlay_has_its_level_whatever_it_was_recorded_at(decibels, offset):
    base, added = torch.randn(2, 3, 4, 9, dtype=torch.float64) * 10
    level = torch.full((3,), decibels, dtype=torch.float64)
    mixed = laid_over(Clips(base), Clips(added + offset), level).features
    below, above, ratio = 10 ** (base / 10), 10 ** (added / 10), 10 ** (decibels / 10)
    above *= ratio * (below.sum((1, 2)) / above.sum((1, 2)))[:, None, None]
    torch.testing.assert_close(10 ** (mixed / 10), (below + above) / (1 + ratio))


def test_a_lesson_keeps_to_the_tags_and_is_sure_of_the_overlays_events():
    training, scores = SelfTraining(), torch.full((3, 20, 2), 0.01)
    training.size_to(2)
    scores[:, 5:15] = 0.3
    overlay, events = torch.zeros(1, 4, 40), torch.zeros(1, 20, 2)
    overlay[..., 32:], events[:, 16:, 1], events[..., 0] = 40, 1, torch.nan
    batch = MixedClips(
        torch.zeros(3, 4, 40), torch.zeros(1, 20, 2), torch.tensor([[1.0, 0]]), (1, 1, 1),
        embeddings=torch.zeros(3, 2, 5),
        overlays=Clips(overlay, torch.ones(1, 2, 5), events), overlay_decibels=torch.zeros(1),
    )  # fmt: skip
    heard, (targets, weights) = training.teach(scores, batch)
    assert targets[0].T.tolist() == [[0] * 5 + [1] * 10 + [0] * 5, [0] * 20]
    assert weights[0].T.tolist() == [[1] * 4 + [0] * 2 + [1] * 8 + [0] * 2 + [1] * 4, [1] * 20]
    assert targets[1, :, 1].tolist() == weights[1, :, 1].tolist() == [0] * 16 + [1] * 4
    assert not weights[1, :, 0].any()
    assert torch.equal(heard.features[:2], batch.features[:2])
    assert heard.features[2, 0, 32:].min() > heard.features[2, 0, :32].max() + 7
    assert heard.embeddings[2, 0].tolist() == pytest.approx([0, 0, 0, 0, 5 / 6], abs=1e-3)
    sharpened = training.teach(scores, batch, boundary_weight=3)[1].weights
    assert sharpened[1, :, 1].tolist() == [0] * 16 + [3, 3, 1, 1]


def test_boundaries_weigh_more_but_not_a_clips_ends_or_an_unlabelled_class():
    targets = torch.tensor([[1.0] * 4 + [0] * 5, [torch.nan] * 9]).T[None]
    assert boundary_weights(targets, 5)[0].T.tolist() == [[1, 1, 5, 5, 5, 5, 1, 1, 1], [1] * 9]


@given(st.floats(2, 20), st.floats(0.01, 1))
def test_an_echo_follows_its_sound_at_its_level_and_falls_by_60_decibels(frames, gain):
    click = torch.full((1, 1, 40), -1000.0, dtype=torch.float64)
    click[..., 5] = 0
    heard = reverberated(click, *torch.tensor([[frames], [gain]], dtype=torch.float64), 21)[0, 0]
    assert heard[:5].max() < -999
    assert float(heard[6] - heard[7]) == pytest.approx(60 / frames)
    assert float((10 ** (heard / 10)).sum()) == pytest.approx(1)
    tail = float((10 ** (heard[6:] / 10)).sum())
    assert tail == pytest.approx(gain / (1 + gain) * 10 ** (-6 / frames), rel=1e-4)
