"""Pretrained audio encoders from Hugging Face: AST, CLAP, Whisper and wav2vec 2.0."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.audio.frontend import FrontEnd
from sedmeta.core.errors import SedmetaError, require
from sedmeta.core.module_config import RecordsArguments


class _Family:
    """How one kind of model is fed and read. Features hold the clip alone, without padding."""

    frame_seconds = 0.01
    frames: int | None = None  # the one input length that the model takes

    def __init__(self, config: Any, extractor: Any) -> None:
        self.config, self.extractor = config, extractor

    def encoder(self, model: Any) -> nn.Module:
        return model

    def extract(self, waveform: Tensor) -> Tensor:
        """`(samples,)` to `(bands, frames)`."""
        raise NotImplementedError

    def encode(self, encoder: nn.Module, features: Tensor) -> Tensor:
        """`(batch, bands, frames)` to `(batch, steps, width)`."""
        raise NotImplementedError

    def _run_extractor(self, waveform: Tensor, **options: Any) -> Tensor:
        rate = self.extractor.sampling_rate
        limit = math.inf if self.frames is None else self.frames * self.frame_seconds
        require(
            len(waveform) <= limit * rate,
            f"This model hears {limit:g} s at most. Lower --data.seconds.",
        )
        samples = waveform.float().cpu().numpy()
        inputs = self.extractor(samples, sampling_rate=rate, return_tensors="pt", **options)
        return inputs[self.extractor.model_input_names[0]][0].float().to(waveform.device)

    def _own_frames(self, waveform: Tensor) -> int:
        return max(1, round(len(waveform) / self.extractor.sampling_rate / self.frame_seconds))

    def _padded(self, features: Tensor, silence: Tensor | float) -> Tensor:
        assert self.frames is not None
        padding = features.new_zeros(*features.shape[:2], self.frames - features.shape[2]) + silence
        return torch.cat([features, padding], 2)

    def _own_steps(self, steps: Tensor, features: Tensor, stride: float) -> Tensor:
        return steps[:, : max(1, round(features.shape[2] / stride))]


class _AST(_Family):
    def __init__(self, config: Any, extractor: Any) -> None:
        super().__init__(config, extractor)
        self.frames = config.max_length

    def extract(self, waveform: Tensor) -> Tensor:
        return self._run_extractor(waveform)[: self._own_frames(waveform)].T

    def encode(self, encoder: nn.Module, features: Tensor) -> Tensor:
        silence = -self.extractor.mean / (2 * self.extractor.std) * self.extractor.do_normalize
        patches = encoder(self._padded(features, silence).mT).last_hidden_state[:, 2:]
        rows = (
            self.config.num_mel_bins - self.config.patch_size
        ) // self.config.frequency_stride + 1
        return self._own_steps(
            patches.unflatten(1, (rows, -1)).mean(1), features, self.config.time_stride
        )


class _CLAP(_Family):
    def __init__(self, config: Any, extractor: Any) -> None:
        super().__init__(config, extractor)
        self.frame_seconds = extractor.hop_length / extractor.sampling_rate
        self.frames = extractor.nb_max_samples // extractor.hop_length + 1

    def encoder(self, model: Any) -> nn.Module:
        return getattr(model, "audio_model", model)

    def extract(self, waveform: Tensor) -> Tensor:
        clipped = waveform[: self.extractor.nb_max_samples]  # a longer one is cropped at random
        require(
            len(waveform) - len(clipped) < self.extractor.hop_length,
            "CLAP hears 10 s at most. Lower --data.seconds.",
        )
        return self._run_extractor(clipped, padding="pad")[0, : self._own_frames(waveform)].T

    def encode(self, encoder: nn.Module, features: Tensor) -> Tensor:
        assert self.frames is not None
        is_longer = torch.zeros(len(features), 1, dtype=torch.bool, device=features.device)
        maps = encoder(self._padded(features, -100.0).mT[:, None], is_longer).last_hidden_state
        return self._own_steps(maps.mean(2).mT, features, self.frames / maps.shape[3])


class _Whisper(_Family):
    def __init__(self, config: Any, extractor: Any) -> None:
        super().__init__(config, extractor)
        self.frames = 2 * config.max_source_positions

    def encoder(self, model: Any) -> nn.Module:
        return model.encoder

    def extract(self, waveform: Tensor) -> Tensor:
        return self._run_extractor(waveform)[:, : self._own_frames(waveform)]

    def encode(self, encoder: nn.Module, features: Tensor) -> Tensor:
        # Whisper floors each clip 80 dB below its peak, which is 2 in its units.
        silence = (features.amax((1, 2), keepdim=True) - 2).clamp(min=-1.5)
        return self._own_steps(
            encoder(self._padded(features, silence)).last_hidden_state, features, 2
        )


class _Wav2Vec2(_Family):
    def __init__(self, config: Any, extractor: Any) -> None:
        super().__init__(config, extractor)
        self.frame_seconds = 1 / extractor.sampling_rate
        # These draw from NumPy's generator, which a resumed run would not repeat.
        config.apply_spec_augment, config.layerdrop = False, 0.0
        config.mask_time_prob = config.mask_feature_prob = 0.0

    def encoder(self, model: Any) -> nn.Module:
        model.freeze_feature_encoder()  # as its authors fine-tune it
        return model

    def extract(self, waveform: Tensor) -> Tensor:
        return self._run_extractor(waveform)[None]

    def encode(self, encoder: nn.Module, features: Tensor) -> Tensor:
        return encoder(features[:, 0]).last_hidden_state


_FAMILIES = {
    "audio-spectrogram-transformer": _AST,
    "clap": _CLAP,
    "whisper": _Whisper,
    "wav2vec2": _Wav2Vec2,
}


def _pretrained(kind: str, model: str, **options: Any) -> Any:
    try:
        import transformers
    except ImportError as error:
        raise SedmetaError("Pretrained encoders need sedmeta's extra 'huggingface'.") from error
    transformers.logging.set_verbosity_error()  # it would list each weight of the unused heads
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, kind).from_pretrained(
            model, trust_remote_code=False, **options
        )
    except (OSError, ValueError) as error:
        raise SedmetaError(
            f"Cannot load the model {model}: {str(error).splitlines()[0]}"
        ) from error


def _family(model: str) -> _Family:
    config = _pretrained("AutoConfig", model)
    require(
        config.model_type in _FAMILIES,
        f"{model} is a {config.model_type}; sedmeta reads {', '.join(_FAMILIES)}.",
    )
    return _FAMILIES[config.model_type](config, _pretrained("AutoFeatureExtractor", model))


class HuggingFaceEncoder(RecordsArguments, nn.Module):
    """A backbone to fine-tune. Its front end is `HuggingFaceFeatures` of the same model.

    Args:
        model: A name on huggingface.co, or a folder.
    """

    def __init__(self, model: str) -> None:
        super().__init__()
        self.family = _family(model)
        whole = _pretrained("AutoModel", model, config=self.family.config, dtype=torch.float32)
        self.encoder = self.family.encoder(whole).train()

    def forward(self, features: Tensor) -> Tensor:
        return self.family.encode(self.encoder, features)


class HuggingFaceFeatures(FrontEnd):
    """The input that a pretrained model expects.

    Args:
        model: A name on huggingface.co, or a folder.
    """

    def __init__(self, model: str) -> None:
        super().__init__()
        self.family = _family(model)
        self.sample_rate, self.frame_seconds = (
            self.family.extractor.sampling_rate,
            self.family.frame_seconds,
        )

    def forward(self, waveform: Tensor) -> Tensor:
        return self.family.extract(waveform)


class HuggingFaceEmbeddings(HuggingFaceFeatures):
    """A frozen encoder as the front end, so that the feature store keeps its embeddings.

    Args:
        model: A name on huggingface.co, or a folder.
    """

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self.frozen = HuggingFaceEncoder(model).requires_grad_(False)
        self.frame_seconds = 0.0  # the steps span the clip evenly

    def forward(self, waveform: Tensor) -> Tensor:
        """`(samples,)` to `(width, steps)`."""
        features = super().forward(waveform).to(next(self.frozen.parameters()).dtype)
        return self.frozen.eval()(features[None])[0].T


class EmbeddingAdapter(RecordsArguments, nn.Module):
    """A small backbone for cached embeddings: one layer at each step.

    Args:
        width: Of that layer.
    """

    capturable = True
    smooth = True

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.linear = nn.LazyLinear(width)

    def forward(self, embeddings: Tensor) -> Tensor:
        steps = embeddings.mT
        return F.gelu(self.linear(F.layer_norm(steps, steps.shape[-1:])))
