"""Small, randomly initialised models of each Hugging Face family, saved to a folder."""

import string

import pytest

FAMILIES = ("ast", "clap", "whisper", "wav2vec2")
CLAP = "laion/clap-htsat-fused"
_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", ".", *string.ascii_letters]


def clap_in_cache():
    """The folder of the real model, if all of it is there."""
    from huggingface_hub import try_to_load_from_cache

    names = "config.json", "preprocessor_config.json", "tokenizer.json", "model.safetensors"
    paths = [try_to_load_from_cache(CLAP, name) for name in names]
    return paths[0].removesuffix(names[0]) if all(isinstance(p, str) for p in paths) else None


def cached_clap():
    """That folder, or else the test is skipped."""
    return clap_in_cache() or pytest.skip(f"{CLAP} is not cached")


def small_stand_ins(preset, folder):
    """Options that give a preset a small model in `folder`, in place of any from the hub."""
    from sedmeta.config.merging import flattened
    from sedmeta.config.presets import load_preset

    named = {k: v for k, v in flattened(load_preset(preset)).items() if k.endswith(".model")}
    for family in FAMILIES:
        if any(family in name for name in named.values()):
            save_small_model(family, folder)
    return [f"--{option}={folder}" for option in named]


def options(folder, frozen):
    """Those that put the model in `folder` into a preset."""
    frontend, backbone = (
        ("Embeddings", "EmbeddingAdapter") if frozen else ("Features", "HuggingFaceEncoder")
    )
    own = [
        f"--model.frontend=sedmeta.backbones.HuggingFace{frontend}",
        f"--model.frontend.model={folder}",
    ]
    own += [f"--model.backbone=sedmeta.backbones.{backbone}", "--model.inner_rate=0.01"]
    return own if frozen else [*own, f"--model.backbone.model={folder}"]


def save_small_model(family, folder):
    import transformers as hf

    layer = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 16,
    }
    if family == "ast":
        sizes = {"num_mel_bins": 36, "max_length": 128}
        model, extractor = (
            hf.ASTModel(hf.ASTConfig(**layer, **sizes)),
            hf.ASTFeatureExtractor(**sizes),
        )
    elif family == "clap":
        audio = {
            "depths": [1, 1],
            "num_attention_heads": [1, 2],
            "patch_embeds_hidden_size": 8,
            "hidden_size": 16,
        }
        audio |= {"spec_size": 64, "num_mel_bins": 16, "window_size": 4}
        text = layer | {"vocab_size": len(_TOKENS)}
        model = hf.ClapModel(hf.ClapConfig(text_config=text, audio_config=audio))
        vocabulary = {token: index for index, token in enumerate(_TOKENS)}
        hf.RobertaTokenizer(vocabulary, []).save_pretrained(folder)
        extractor = hf.ClapFeatureExtractor(
            feature_size=16, max_length_s=2, truncation="rand_trunc"
        )
    elif family == "whisper":
        sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
        sizes = {
            f"{side}_{name}": size
            for side in ("encoder", "decoder")
            for name, size in sizes.items()
        }
        model = hf.WhisperModel(hf.WhisperConfig(d_model=16, max_source_positions=100, **sizes))
        extractor = hf.WhisperFeatureExtractor(chunk_length=2)
    else:
        convs = {
            "conv_dim": [8] * 7,
            "num_conv_pos_embeddings": 4,
            "num_conv_pos_embedding_groups": 2,
        }
        model, extractor = (
            hf.Wav2Vec2Model(hf.Wav2Vec2Config(**layer, **convs)),
            hf.Wav2Vec2FeatureExtractor(),
        )
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return folder
