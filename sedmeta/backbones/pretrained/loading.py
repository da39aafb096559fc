"""Loading a Hugging Face model from a folder, the cache or the hub, or saying why that failed."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from sedmeta.core.errors import SedmetaError, require, some_of


def load_part(
    kind: str, model: str, is_whole: Callable[[Any], bool] = lambda _: True, **options: Any
) -> Any:
    """`transformers.<kind>.from_pretrained`. A model that is in the cache needs no network."""
    try:
        import transformers
    except ImportError as error:
        raise SedmetaError(
            "Pretrained encoders need sedmeta's extra 'huggingface'. In sedmeta's folder, run: "
            'pip install ".[huggingface]"'
        ) from error
    from huggingface_hub.utils import logging as hub_logging
    from safetensors import SafetensorError

    transformers.logging.set_verbosity_error()  # it would list each weight of the unused heads
    hub_logging.set_verbosity_error()  # and this, each attempt to connect
    transformers.logging.disable_progress_bar()

    def load(**where: bool) -> Any:
        name = str(Path(model).expanduser()) if model.startswith("~") else model
        loader = getattr(transformers, kind)
        part = loader.from_pretrained(name, trust_remote_code=False, **where, **options)
        if not is_whole(part):
            raise OSError(f"it has no files for {kind}.")
        return part

    with contextlib.suppress(OSError, ValueError, SafetensorError):
        return load(local_files_only=True)
    try:
        return load()
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise SedmetaError(f"Cannot load the model {model}: {_remedy(model, error)}") from error


def _remedy(model: str, error: Exception) -> str:
    from huggingface_hub import errors

    causes: list[BaseException] = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(cause)

    def is_due_to(*kinds: type) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    if not Path(model).expanduser().is_dir():
        if is_due_to(errors.RepositoryNotFoundError, errors.HFValidationError):
            return (
                "there is no such folder, and the hub has no such public model. Check the name, "
                "as in laion/clap-htsat-fused. For a private or gated model, run: hf auth login"
            )
        if is_due_to(errors.LocalEntryNotFoundError, errors.HfHubHTTPError):
            return (
                "it is neither a folder nor in the cache, and the hub cannot be reached or does "
                "not give it. Check the name, the network and HF_HUB_OFFLINE; or elsewhere run "
                f"`hf download {model} --local-dir DIR`, and give that folder."
            )
    reason = str(error).strip().partition("\n")[0].rstrip(".")
    return f"{reason}. Give the name or folder of a whole audio model, or download it again."


def load_weights(model: str, config: Any, needed: tuple[str, ...]) -> Any:
    """The network, in float32. All weights whose names start with one of `needed` must be there."""
    network, report = load_part(
        "AutoModel", model, config=config, dtype=torch.float32, output_loading_info=True
    )
    missing = sorted(name for name in report["missing_keys"] if name.startswith(needed))
    require(
        not missing,
        f"Cannot load the model {model}: it lacks the weights {some_of(missing, 2)}. "
        "Give a whole model.",
    )
    return network
