"""Comparing sounds with words, in the space that CLAP's two towers share."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from sedmeta._utils.parallel import in_groups
from sedmeta.backbones.pretrained.families import Clap
from sedmeta.backbones.pretrained.loading import load_part, load_weights
from sedmeta.core.errors import require

# Their mean names a sound better than any one of them.
_PROMPTS = (
    "{}",
    "This is a sound of {}.",
    "The sound of {}.",
    "{} can be heard.",
    "A recording of {}.",
)
_NAMES_PER_PASS = 8


class SoundNames:
    """Descriptions of sounds, such as "dog bark". It works on the CPU, and keeps no text tower."""

    @torch.no_grad()
    def __init__(self, clap: Clap, names: Sequence[str]) -> None:
        # Without its files, transformers makes a tokenizer that knows no words.
        tokenizer = load_part(
            "AutoTokenizer", clap.model, lambda own: len(own) > len(own.all_special_ids)
        )
        model = load_weights(clap.model, clap.config, ("text_", "audio_projection."))
        most, parts = clap.config.text_config.max_position_embeddings - 2, []
        for group in in_groups(names, _NAMES_PER_PASS):
            sentences = [prompt.format(name) for name in group for prompt in _PROMPTS]
            tokens = tokenizer(sentences, padding=True, return_tensors="pt")
            require(
                tokens["input_ids"].shape[1] <= most,
                f"The label {max(group, key=len)[:30]}... is too long for the model. Shorten it.",
            )
            heard = model.text_model(tokens["input_ids"], tokens["attention_mask"]).pooler_output
            unit = F.normalize(model.text_projection(heard), dim=1)
            parts.append(unit.unflatten(0, (len(group), -1)).mean(1))
        self._vectors = F.normalize(torch.cat(parts), dim=1).double()
        self._projection = model.audio_projection.double().requires_grad_(False)

    def similarity(self, embeddings: Tensor) -> Tensor:
        """The cosines `(clips, names)` of pooled embeddings `(clips, width)`."""
        return F.normalize(self._projection(embeddings.double()), dim=1) @ self._vectors.T
