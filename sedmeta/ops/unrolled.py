"""PyTorch's recurrent layers, spelt out in plain operations.

The fused kernels have no `vmap` rule and, under cuDNN, neither a double backward nor a backward
in eval mode.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn

warnings.filterwarnings("ignore", "RNN module weights are not part of single")

State = tuple[Tensor, ...]
Cell = Callable[[Tensor, Tensor, State], State]


def _gru(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    (input_gates, input_new), (hidden_gates, hidden_new) = (
        gates.split(2 * state[0].shape[-1], -1) for gates in (from_input, from_hidden)
    )
    reset, update = (input_gates + hidden_gates).sigmoid().chunk(2, -1)
    new = (input_new + reset * hidden_new).tanh()
    return (new + update * (state[0] - new),)


def _lstm(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    admit, forget, new, emit = (from_input + from_hidden).chunk(4, -1)
    memory = forget.sigmoid() * state[1] + admit.sigmoid() * new.tanh()
    return emit.sigmoid() * memory.tanh(), memory


CELLS: dict[Callable, Cell] = {
    torch.rnn_tanh: lambda from_input, from_hidden, _: ((from_input + from_hidden).tanh(),),
    torch.rnn_relu: lambda from_input, from_hidden, _: ((from_input + from_hidden).relu(),),
    torch.gru: _gru,
    torch.lstm: _lstm,
}


def unroll(
    cell: Cell,
    sequence: Tensor,
    initial: Tensor | Sequence[Tensor],
    weights: Sequence[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    bidirectional: bool,
    batch_first: bool,
) -> State:
    """After `cell`, the arguments and results are those of `torch.gru` and its kin."""
    initial = (initial,) if isinstance(initial, Tensor) else initial
    directions = 1 + bidirectional
    per_pass = len(weights) // (layers * directions)
    finals = []
    for layer in range(layers):
        sequence = F.dropout(sequence, dropout, training and layer > 0)
        outputs = []
        for direction in range(directions):
            index = layer * directions + direction
            input_weight, hidden_weight, *rest = weights[index * per_pass : (index + 1) * per_pass]
            input_bias, hidden_bias, *projection = rest if has_biases else [None, None, *rest]
            order = -1 if direction else 1
            state, steps = tuple(part[index] for part in initial), []
            for step in F.linear(sequence, input_weight, input_bias).unbind(int(batch_first))[
                ::order
            ]:
                state = cell(step, F.linear(state[0], hidden_weight, hidden_bias), state)
                if projection:
                    state = (F.linear(state[0], rest[-1]), state[1])
                steps.append(state[0])
            outputs.append(torch.stack(steps[::order], int(batch_first)))
            finals.append(state)
        sequence = torch.cat(outputs, -1)
    return sequence, *(torch.stack(parts) for parts in zip(*finals, strict=True))


def unrolled_call(kernel: Callable, arguments: tuple) -> State:
    """What `kernel(*arguments)` gives, for a kernel in `CELLS`."""
    if isinstance(arguments[3], bool):
        return unroll(CELLS[kernel], *arguments)
    with torch.backends.cudnn.flags(enabled=False):  # a packed sequence
        return kernel(*arguments)


def _do_nothing() -> None:
    pass


@contextmanager
def weights_in_place(module: nn.Module) -> Iterator[None]:
    """Stop recurrent layers from moving their weights into one block for cuDNN, for a while.

    That fails on a task's weights, and leaves a CUDA graph with stale addresses.
    """
    layers = [
        layer
        for layer in module.modules()
        if isinstance(layer, nn.RNNBase) and "flatten_parameters" not in vars(layer)
    ]
    for layer in layers:
        vars(layer)["flatten_parameters"] = _do_nothing
    try:
        yield
    finally:
        for layer in layers:
            layer._update_flat_weights()  # or it would keep those of a functional call
            del vars(layer)["flatten_parameters"]
