import pytest
import torch

from sedmeta.backbones import HuggingFaceEmbeddings
from sedmeta.core.errors import SedmetaError
from sedmeta.data.store import FeatureStore
from tests import pretrained, quick


@pytest.fixture(scope="module", params=pretrained.FAMILIES)
def folder(request, tmp_path_factory):
    return pretrained.save_small_model(request.param, tmp_path_factory.mktemp(request.param))


def parts(folder, frozen):
    frontend, backbone = (
        ("Embeddings", "EmbeddingAdapter") if frozen else ("Features", "HuggingFaceEncoder")
    )
    options = [
        f"--model.frontend=sedmeta.backbones.HuggingFace{frontend}",
        f"--model.frontend.model={folder}",
    ]
    options += [f"--model.backbone=sedmeta.backbones.{backbone}", "--model.inner_rate=0.01"]
    return options if frozen else [*options, f"--model.backbone.model={folder}"]


@pytest.mark.parametrize("frozen", [True, False])
def test_each_family_trains_under_both_methods(
    sedmeta, folder, frozen, class_folders, recordings, tmp_path
):
    runs = {
        "maml_gb/demo": ["--data.root", class_folders, *quick.FEW_SHOT, "--model.inner_steps=1"],
        "mmt/demo": ["--data.root", recordings, *quick.DETECTION],
    }
    for preset, options in runs.items():
        results = sedmeta(
            "fit", preset, "--out", tmp_path / preset, *options, *parts(folder, frozen)
        ).json
        assert sedmeta("test", tmp_path / preset).json == results


def test_embeddings_equal_those_of_the_models_own_pipeline(folder):
    import transformers

    frontend = HuggingFaceEmbeddings(str(folder))
    waveform = torch.randn(frontend.sample_rate) * torch.hann_window(frontend.sample_rate) ** 4
    model, extractor = (
        kind.from_pretrained(folder)
        for kind in (transformers.AutoModel, transformers.AutoFeatureExtractor)
    )
    kind = model.config.model_type
    inputs = extractor(
        waveform.numpy(),
        sampling_rate=frontend.sample_rate,
        return_tensors="pt",
        **({"padding": "pad"} if kind == "clap" else {}),
    )
    states = {"clap": "audio_model", "whisper": "encoder"}.get(kind)
    states = (getattr(model, states) if states else model)(**inputs).last_hidden_state[0]
    if kind == "clap":
        states = states.mean(1).T
    elif kind == "audio-spectrogram-transformer":
        states = states[2:].unflatten(0, (3, -1)).mean(0)
    ours = frontend(waveform).T
    torch.testing.assert_close(ours, states[: len(ours)], atol=0.02, rtol=0)


def test_new_weights_under_an_old_name_are_noticed(tmp_path):
    first, second = (
        FeatureStore(HuggingFaceEmbeddings(str(pretrained.save_small_model("ast", tmp_path))), 1.0)
        for _ in range(2)
    )
    assert first.folder != second.folder


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(SedmetaError, match="Cannot load the model"):
        HuggingFaceEmbeddings(str(tmp_path))
