"""What cuDNN and cuBLAS do differently: batch norm's operators, the limits of RNNs, and TF32."""

from functools import partial

import torch
from torch._decomp import decomposition_table

from tests.emulated_cuda.machine import counts, fault, state
from tests.emulated_cuda.rules import PRODUCTS, aten


def _norm(*args):
    return *aten.native_batch_norm(*args), torch.empty(0, dtype=torch.uint8)


def _norm_backward(values, gradient, *rest):
    return aten.native_batch_norm_backward(gradient, values, *rest[:5], True, rest[5], [True] * 3)


def _rounded_to_tf32(value):
    if not (isinstance(value, torch.Tensor) and value.dim() > 1):  # a bias is added in float32
        return value
    return ((value.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


def _in_tf32(op, *args, **kwargs):
    counts["TF32 operations"] += 1
    summands = int(op.overloadpacket in (aten.addmm, aten.baddbmm))
    return op(*args[:summands], *map(_rounded_to_tf32, args[summands:]), **kwargs)


def kernel_for(op, args):
    """What computes `op` on host memory as the card would."""
    family, backends = op.overloadpacket, torch.backends
    if family in (aten.convolution, aten.convolution_backward):
        settings = backends.cudnn.conv
    elif family in PRODUCTS:
        settings = backends.cudnn.rnn if state.in_rnn else backends.cuda.matmul
    else:
        stand_ins = {aten.cudnn_batch_norm: _norm, aten.cudnn_batch_norm_backward: _norm_backward}
        return stand_ins.get(family, op)
    eligible = args[0].dtype == torch.float32 and state.card.major >= 8
    return partial(_in_tf32, op) if eligible and settings.fp32_precision == "tf32" else op


def _recurrent(op, *args):
    """Plain operations, with the limits of cuDNN's kernel."""

    def on_backward(_):
        if torch.is_grad_enabled() or not args[6]:
            fault(f"cuDNN's {op} has neither a double backward nor a backward in eval mode")

    state.in_rnn = torch.backends.cudnn.enabled
    try:
        outputs = decomposition_table[op](*args)
    finally:
        state.in_rnn = False
    if outputs[0].requires_grad and torch.backends.cudnn.enabled:
        outputs[0].register_hook(on_backward)
        if torch.is_autocast_enabled("cuda"):
            fault(f"autocast runs cuDNN's {op} in float16, where unscaled gradients underflow")
    return outputs


RECURRENT = {
    op.input: partial(_recurrent, op.input)
    for op in (aten.gru, aten.lstm, aten.rnn_tanh, aten.rnn_relu)
}
