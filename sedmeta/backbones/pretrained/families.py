"""How each kind of model is fed and read: AST, CLAP, Whisper and wav2vec 2.0."""

import math
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.backbones.pretrained.loading import load_part, load_weights
from sedmeta.core.errors import require
from sedmeta.ops.precision import full_precision

Padding = Literal["model", "silence"]

_SHORTEST_SECONDS = 0.025  # AST and wav2vec 2.0 make no frame of less


class Family:
    """One kind of model. Its input is `(bands, frames)`, and its output `(steps, width)`."""

    frame_seconds = 0.01
    step_seconds: float
    frames: int | None = None  # the one input length that the model takes
    steps: int | None = None  # and what it gives for that
    used_weights: tuple[str, ...] = ("",)

    def __init__(self, model: str, config: Any, extractor: Any, padding: Padding) -> None:
        self.model, self.config, self.extractor, self.padding = model, config, extractor, padding
        self.sample_rate: int = extractor.sampling_rate

    def load_encoder(self) -> nn.Module:
        """The part of the model that hears."""
        return load_weights(self.model, self.config, self.used_weights)

    def model_input(self, waveform: Tensor) -> Tensor:
        """`(bands, frames)` of one window `(samples,)`, padded as the model's pipeline does."""
        raise NotImplementedError

    def all_steps(self, encoder: nn.Module, inputs: Tensor) -> Tensor:
        """`(batch, steps, width)` of `(batch, bands, frames)`, those of the padding included."""
        raise NotImplementedError

    def pooled(self, steps: Tensor, frames: int) -> Tensor:
        """`(width,)` of `all_steps` for one window, whose own audio fills `frames`."""
        return steps[: self.own_steps(frames)].mean(0)

    def own_frames(self, samples: int) -> int:
        """How many of the input's frames so much audio fills."""
        return max(1, round(samples / self.sample_rate / self.frame_seconds))

    def own_steps(self, frames: int) -> int:
        """How many of the output's steps so many frames fill."""
        return max(1, round(frames / round(self.step_seconds / self.frame_seconds)))

    def features(self, waveform: Tensor) -> Tensor:
        """`model_input` without the padding."""
        return self.model_input(waveform)[:, : self.own_frames(len(waveform))]

    def filled(self, features: Tensor) -> Tensor:
        """The model's input, from one window's `features` `(batch, bands, frames)`."""
        if self.frames is None:
            return features
        missing = features.new_zeros(*features.shape[:2], self.frames - features.shape[2])
        return torch.cat([features, missing + self._silence(features)], 2)

    def windows(self, values: Tensor, seconds_each: float) -> list[Tensor]:
        """Samples or frames, on the last axis, in consecutive parts that the model can hear.

        Each but the last is a whole number of steps long. An end of under half a step is left out.
        """
        if self.frames is None or self.steps is None:
            return [values]
        if values.shape[-1] <= round(self.frames * self.frame_seconds / seconds_each):
            return [values]
        parts = values.split(round(self.steps * self.step_seconds / seconds_each), -1)
        return [part for part in parts if part.shape[-1] * seconds_each > self.step_seconds / 2]

    def _silence(self, features: Tensor) -> Tensor | float:
        raise NotImplementedError

    def _run_extractor(self, waveform: Tensor, **options: Any) -> Tensor:
        missing = max(0, round(_SHORTEST_SECONDS * self.sample_rate) - len(waveform))
        samples = F.pad(waveform.float().cpu(), (0, missing)).numpy()
        with full_precision(torch.device("cpu")):
            inputs = self.extractor(
                samples, sampling_rate=self.sample_rate, return_tensors="pt", **options
            )
        return inputs[self.extractor.model_input_names[0]][0].float().to(waveform.device)


class _AST(Family):
    def __init__(self, model: str, config: Any, extractor: Any, padding: Padding) -> None:
        super().__init__(model, config, extractor, padding)
        self.frames, self.step_seconds = config.max_length, config.time_stride * self.frame_seconds
        self.steps = (config.max_length - config.patch_size) // config.time_stride + 1

    def model_input(self, waveform: Tensor) -> Tensor:
        return self._run_extractor(waveform).T

    def all_steps(self, encoder: nn.Module, inputs: Tensor) -> Tensor:
        patches = encoder(inputs.mT).last_hidden_state[:, 2:]
        return patches.unflatten(1, (-1, self.steps)).mean(1)

    def _silence(self, features: Tensor) -> float:
        return -self.extractor.mean / (2 * self.extractor.std) * self.extractor.do_normalize


class Clap(Family):
    """CLAP's audio tower. Its pipeline repeats a short clip, and pads only what is left."""

    frames: int
    steps: int
    used_weights = ("audio_model.",)

    def __init__(self, model: str, config: Any, extractor: Any, padding: Padding) -> None:
        super().__init__(model, config, extractor, padding)
        audio = config.audio_config
        self.frame_seconds = extractor.hop_length / extractor.sampling_rate
        self.frames = extractor.nb_max_samples // extractor.hop_length + 1
        # The frames are stretched to fill a square image, whose sides each stage halves.
        columns = audio.spec_size * (audio.spec_size // audio.num_mel_bins)
        self.steps = columns // audio.patch_stride[1] // 2 ** (len(audio.depths) - 1)
        self.step_seconds = extractor.nb_max_samples / extractor.sampling_rate / self.steps
        is_fused = extractor.truncation == "fusion"
        filters = torch.from_numpy(
            extractor.mel_filters if is_fused else extractor.mel_filters_slaney
        )
        self._filters = filters[: int(filters.any(1).nonzero().max()) + 1].float()
        self._repeats = padding == "model" and extractor.padding != "pad"

    def load_encoder(self) -> nn.Module:
        """The audio tower, without its projection."""
        return super().load_encoder().audio_model  # type: ignore[return-value]

    def model_input(self, waveform: Tensor) -> Tensor:
        """`(bands, frames)`: what the model's extractor gives, in a fraction of its time."""
        extractor, length = self.extractor, self.extractor.nb_max_samples
        if self.padding == "silence":
            return self._run_extractor(waveform[:length], padding="pad")[0].T
        # In float32, rounding errors would fill the bands above a low-rate recording's own.
        samples = self._repeated(waveform[:length].double(), length)
        size = extractor.fft_window_size
        spectrum = torch.stft(
            F.pad(samples, (0, length - len(samples))),
            size,
            extractor.hop_length,
            window=torch.hann_window(size, dtype=torch.float64, device=waveform.device),
            return_complex=True,
        ).T[:, : len(self._filters)]
        power = spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag).float()
        with full_precision(waveform.device):
            return (power @ self._filters.to(waveform.device)).clamp_(min=1e-10).log10_().mul_(10).T

    def all_steps(self, encoder: nn.Module, inputs: Tensor) -> Tensor:
        """`(batch, steps, width)` of `(batch, bands, frames)`, each clip heard as a short one."""
        # The extractor marks one clip of each batch as long, at random, which changes its output.
        is_longer = torch.zeros(len(inputs), 1, dtype=torch.bool, device=inputs.device)
        return encoder(inputs.mT[:, None], is_longer).last_hidden_state.mean(2).mT

    def pooled(self, steps: Tensor, frames: int) -> Tensor:
        """`(width,)`: the model's own mean, over the repeats too."""
        return steps.mean(0)

    def own_steps(self, frames: int) -> int:
        """How many of the output's steps so many frames fill."""
        return max(1, round(frames / (self.frames / self.steps)))

    def filled(self, features: Tensor) -> Tensor:
        """The model's input, from one window's `features` `(batch, bands, frames)`."""
        features = self._repeated(features, self.frames - 1)
        if self.padding == "model" and features.shape[2] < self.frames:
            features = torch.cat([features, features[..., -1:]], 2)  # the one at the very end
        return super().filled(features)

    def _repeated(self, values: Tensor, length: int) -> Tensor:
        own = values.shape[-1]
        if not self._repeats or not 0 < own < length:
            return values
        return values.tile(length // own + (self.extractor.padding == "repeat"))[..., :length]

    def _silence(self, features: Tensor) -> float:
        return -100.0


class _Whisper(Family):
    step_seconds = 0.02
    used_weights = ("encoder.",)

    def __init__(self, model: str, config: Any, extractor: Any, padding: Padding) -> None:
        super().__init__(model, config, extractor, padding)
        self.frames, self.steps = 2 * config.max_source_positions, config.max_source_positions

    def load_encoder(self) -> nn.Module:
        return super().load_encoder().encoder  # type: ignore[return-value]

    def model_input(self, waveform: Tensor) -> Tensor:
        return self._run_extractor(waveform)

    def all_steps(self, encoder: nn.Module, inputs: Tensor) -> Tensor:
        return encoder(inputs).last_hidden_state

    def _silence(self, features: Tensor) -> Tensor:
        # Whisper floors each clip 80 dB below its peak, which is 2 in its units.
        return (features.amax((1, 2), keepdim=True) - 2).clamp(min=-1.5)


class _Wav2Vec2(Family):
    def __init__(self, model: str, config: Any, extractor: Any, padding: Padding) -> None:
        super().__init__(model, config, extractor, padding)
        self.frame_seconds = 1 / extractor.sampling_rate
        self.step_seconds = math.prod(config.conv_stride) / extractor.sampling_rate
        # These draw from NumPy's generator, which a resumed run would not repeat.
        config.apply_spec_augment, config.layerdrop = False, 0.0
        config.mask_time_prob = config.mask_feature_prob = 0.0

    def load_encoder(self) -> nn.Module:
        model: Any = super().load_encoder()
        model.freeze_feature_encoder()  # as its authors fine-tune it
        return model

    def model_input(self, waveform: Tensor) -> Tensor:
        return self._run_extractor(waveform)[None]

    def features(self, waveform: Tensor) -> Tensor:
        return self.model_input(waveform)

    def all_steps(self, encoder: nn.Module, inputs: Tensor) -> Tensor:
        return encoder(inputs[:, 0]).last_hidden_state


_FAMILIES = {
    "audio-spectrogram-transformer": _AST,
    "clap": Clap,
    "whisper": _Whisper,
    "wav2vec2": _Wav2Vec2,
}


def family_of(model: str, padding: Padding = "model") -> Family:
    """That of a model on the hub or in a folder. No weights are loaded yet."""
    require(padding in ("model", "silence"), f"padding is model or silence, not {padding!r}.")
    model = str(model)
    config = load_part("AutoConfig", model)
    require(
        config.model_type in _FAMILIES,
        f"{model} is a {config.model_type}; sedmeta reads {', '.join(_FAMILIES)}.",
    )
    extractor = load_part("AutoFeatureExtractor", model)
    return _FAMILIES[config.model_type](model, config, extractor, padding)


def require_clap(family: Family, purpose: str) -> Clap:
    """`family`, which must be CLAP's for that `purpose`."""
    require(
        isinstance(family, Clap),
        f"{purpose} needs a CLAP model, such as laion/clap-htsat-fused, and {family.model} is a "
        f"{family.config.model_type}.",
    )
    assert isinstance(family, Clap)
    return family
