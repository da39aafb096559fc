"""A frozen pretrained encoder as the front end, so that the feature store keeps its output."""

import copy
import itertools
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta._utils.parallel import in_groups
from sedmeta.backbones.pretrained.families import Padding
from sedmeta.backbones.pretrained.fine_tuning import HuggingFaceFeatures
from sedmeta.ops.precision import has_fast_bfloat16

WINDOWS_PER_PASS = {"cpu": 2, "cuda": 8}
"""More would overflow a CPU's cache; a GPU serves the passes of many threads at once."""


class _Derived:
    """What was computed from a module's weights, until they change or move. A copy starts empty."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._state: list = []
        self._values: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple:
        return _Derived, ()

    def get(self, module: nn.Module, name: Hashable, compute: Callable[[], Any]) -> Any:
        state = [
            (id(p), p.device, p.dtype, p.is_inference() or p._version) for p in module.parameters()
        ]
        with self._lock:
            if state != self._state:
                self._state, self._values = state, {}
            if name not in self._values:
                self._values[name] = compute()
            return self._values[name]


class HuggingFaceEmbeddings(HuggingFaceFeatures):
    """A frozen encoder as the front end. Clips past the model's limit are heard in windows.

    Args:
        model: A name on huggingface.co, or a folder.
        padding: What follows a short clip: what the `model`'s own pipeline puts there, or silence.
        exact_step: Tell a detector the model's own time step. Or else steps span the clip evenly.
        bfloat16: Compute in it, where the hardware does so quickly.
        pooled: Give one step, the embedding of the whole clip.
    """

    def __init__(
        self,
        model: str,
        padding: Padding = "model",
        exact_step: bool = True,
        bfloat16: bool = True,
        pooled: bool = False,
    ) -> None:
        super().__init__(model, padding)
        self.frozen = nn.ModuleDict({"encoder": self.family.load_encoder()}).requires_grad_(False)
        self.frame_seconds = self.family.step_seconds if exact_step else 0.0
        self.allows_bfloat16, self.pooled = bfloat16, pooled
        self._derived = _Derived()

    def forward(self, waveform: Tensor) -> Tensor:
        """`(samples,)` to `(width, steps)`."""
        return self._embed([waveform])[0]

    def of_clip(self, waveform: Tensor, samples: int) -> Tensor:
        """`(width, steps)`, with as many steps as a clip of `samples` has."""
        return self.of_clips([waveform], samples)[0]

    def of_clips(self, waveforms: Sequence[Tensor], samples: int) -> Tensor:
        """`(clips, width, steps)`. After a clip's end come the steps of a silent clip."""
        if self.family.padding == "silence":
            waveforms = [F.pad(waveform, (0, samples - len(waveform))) for waveform in waveforms]
        clips = self._embed([waveform[:samples] for waveform in waveforms])
        if self.pooled or all(len(waveform) >= samples for waveform in waveforms):
            return torch.stack(clips)
        silent = self._derived.get(self, samples, lambda: self(waveforms[0].new_zeros(samples)))
        return torch.stack([torch.cat([own, silent[:, own.shape[1] :]], 1) for own in clips])

    def _embed(self, waveforms: Sequence[Tensor]) -> list[Tensor]:
        family = self.family
        clips = [family.windows(waveform, 1 / self.sample_rate) for waveform in waveforms]
        outputs, embeddings = self._hear(list(itertools.chain(*clips))), []
        for windows in clips:
            frames = [family.own_frames(len(window)) for window in windows]
            heard = zip(frames, outputs, strict=False)
            if self.pooled:
                parts = [family.pooled(steps, own) * (own / sum(frames)) for own, steps in heard]
                embeddings.append(torch.stack(parts).sum(0)[:, None])
            else:
                embeddings.append(torch.cat([s[: family.own_steps(own)] for own, s in heard]).T)
        return embeddings

    def _hear(self, windows: Sequence[Tensor]) -> Iterator[Tensor]:
        """Each window's output `(steps, width)`."""
        like = next(self.frozen.parameters())
        device = like.device.type
        is_mixed = (
            self.allows_bfloat16 and like.dtype == torch.float32 and has_fast_bfloat16(device)
        )
        encoder = self.frozen["encoder"].eval()
        if is_mixed:
            encoder = self._derived.get(self, "bfloat16", lambda: _in_bfloat16(encoder))
        for _, alike in itertools.groupby(map(self._input, windows), Tensor.size):
            for group in in_groups(alike, WINDOWS_PER_PASS[device]):
                with torch.autocast(device, torch.bfloat16, is_mixed):
                    outputs = self._run(encoder, torch.stack(group).to(like))
                yield from outputs.to(like.dtype)

    def _input(self, window: Tensor) -> Tensor:
        if self.family.padding == "silence":
            return self.family.filled(self.family.features(window)[None])[0]
        return self.family.model_input(window)

    def _run(self, encoder: nn.Module, inputs: Tensor) -> Tensor:
        return self.family.all_steps(encoder, inputs)


def _in_bfloat16(encoder: nn.Module) -> nn.Module:
    """A copy whose matrices autocast need not convert in every pass. The norms stay exact."""
    twin = copy.deepcopy(encoder)
    for layer in twin.modules():
        if isinstance(layer, nn.Linear):
            layer.bfloat16()
    return twin
