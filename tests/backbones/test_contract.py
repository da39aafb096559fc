import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from sedmeta.backbones import FewShotCRNN
from sedmeta.backbones.contract import measure
from sedmeta.backbones.modes import LayerModes
from sedmeta.core.errors import SedmetaError
from sedmeta.ops.task_axis import EpisodeOperations
from tests import user_backbones as users


@pytest.mark.parametrize(
    ("backbone", "message"),
    [
        (users.ForgotBatchFirst, "batch_first"),
        (users.WritesThroughAView, "changed in place"),
        (users.Flat, r"must return \(batch, steps, width\)"),
        (lambda: nn.Linear(7, 7), "fails on features"),
        (lambda: nn.GRU(30, 4), "a tuple"),
    ],
)
def test_a_broken_contract_is_named(backbone, message):
    with pytest.raises(SedmetaError, match=message):
        measure(backbone(), 16, 30)


def test_the_trial_pass_leaves_the_backbone_as_it_was():
    backbone = users.PartlyFrozen()
    LayerModes(backbone).start_training()
    assert measure(backbone, 16, 30) == (15, 6)
    assert backbone.top[1].training
    assert not backbone.layers[1].training
    assert backbone.top[1].num_batches_tracked == 0


@pytest.mark.parametrize(("whole_clip", "hears_the_end"), [(True, True), (False, False)])
def test_whole_clip_hears_the_last_frames(whole_clip, hears_the_end):
    features = torch.randn(1, 128, 157, requires_grad=True)
    FewShotCRNN(width=16, whole_clip=whole_clip).eval()(features).sum().backward()
    assert features.grad[..., -20:].any() == hears_the_end


@given(st.integers(1, 40), st.integers(1, 100), st.booleans())
def test_the_crnn_takes_clips_of_any_size(bands, frames, whole_clip):
    assert measure(FewShotCRNN(width=2, whole_clip=whole_clip), bands, frames).width == 2


@given(
    st.sampled_from(
        [
            ("RNN", {}),
            ("RNN", {"nonlinearity": "relu"}),
            ("GRU", {}),
            ("LSTM", {}),
            ("LSTM", {"proj_size": 2}),
        ]
    ),
    st.booleans(),
    st.integers(1, 3),
    st.fixed_dictionaries({key: st.booleans() for key in ("bias", "batch_first", "bidirectional")}),
)
def test_recurrent_layers_equal_pytorchs(kind, one_task, layers, options):
    rnn = getattr(nn, kind[0])(3, 4, layers, **kind[1], **options).double()
    sequence = torch.randn(5, 6, 3, dtype=torch.float64)
    with EpisodeOperations(one_task):
        swapped = rnn(sequence)
    torch.testing.assert_close(swapped, rnn(sequence))
