import copy
import shutil
import sys

import pytest
import torch
import torch.nn.functional as F

from sedmeta import load_model
from sedmeta.backbones import (
    ClapLastStage,
    ClapLowerStages,
    HuggingFaceEmbeddings,
    HuggingFaceEncoder,
    HuggingFaceFeatures,
)
from sedmeta.backbones.pretrained import frozen as frozen_module
from sedmeta.core.errors import SedmetaError
from sedmeta.data.store import FeatureStore
from tests import pretrained, quick


@pytest.fixture(scope="module", params=pretrained.FAMILIES)
def folder(request, tmp_path_factory):
    return str(pretrained.save_small_model(request.param, tmp_path_factory.mktemp(request.param)))


@pytest.fixture(scope="module")
def clap(tmp_path_factory):
    return str(pretrained.save_small_model("clap", tmp_path_factory.mktemp("clap")))


def sound(seconds, rate):
    samples = round(seconds * rate)
    return 0.1 * torch.randn(samples) * torch.hann_window(samples) ** 4


@torch.no_grad()
def pipeline(folder, waveform, **options):
    """What transformers alone makes of a clip: its input, its steps and its whole output."""
    import transformers

    model, extractor = (
        kind.from_pretrained(folder)
        for kind in (transformers.AutoModel, transformers.AutoFeatureExtractor)
    )
    kind, rate = model.config.model_type, extractor.sampling_rate
    inputs = extractor(waveform.numpy(), sampling_rate=rate, return_tensors="pt", **options)
    if kind == "clap":
        inputs["is_longer"].fill_(False)
    part = {"clap": "audio_model", "whisper": "encoder"}.get(kind)
    output = (getattr(model, part) if part else model)(**inputs)
    steps = output.last_hidden_state[0]
    if kind == "clap":
        steps = steps.mean(1).T
    elif kind == "audio-spectrogram-transformer":
        steps = steps[2:].unflatten(0, (3, -1)).mean(0)
    return inputs, steps, output


@pytest.mark.parametrize("frozen", [True, False])
def test_each_family_trains_under_both_methods(
    sedmeta, folder, frozen, class_folders, recordings, tmp_path
):
    runs = {
        "maml_gb/demo": ["--data.root", class_folders, *quick.FEW_SHOT, "--model.inner_steps=1"],
        "mmt/demo": ["--data.root", recordings, *quick.DETECTION, "--data.seconds=0.9"],
    }
    for preset, options in runs.items():
        parts = pretrained.options(folder, frozen)
        results = sedmeta("fit", preset, "--out", tmp_path / preset, *options, *parts).json
        assert sedmeta("test", tmp_path / preset).json == results
    detector = load_model(tmp_path / "mmt/demo")
    assert detector.step_seconds == detector.frontend.family.step_seconds


@pytest.mark.parametrize("seconds", [0.3, 0.7, 1.2])
def test_embeddings_equal_those_of_the_models_own_pipeline(folder, seconds):
    frontend = HuggingFaceEmbeddings(folder, bfloat16=False)
    waveform = sound(seconds, frontend.sample_rate)
    ours, (_, theirs, _) = frontend(waveform).T, pipeline(folder, waveform)
    assert len(ours) == pytest.approx(seconds / frontend.frame_seconds, abs=1.5)
    torch.testing.assert_close(ours, theirs[: len(ours)], atol=1e-4, rtol=0)
    tuned = HuggingFaceEncoder(folder).eval()(HuggingFaceFeatures(folder)(waveform)[None])[0]
    assert F.cosine_similarity(tuned, ours).mean() > 0.999


def test_clap_pads_with_silence_on_request(clap):
    frontend = HuggingFaceEmbeddings(clap, padding="silence", bfloat16=False)
    waveform = sound(0.7, frontend.sample_rate)
    ours, (_, theirs, _) = frontend(waveform).T, pipeline(clap, waveform, padding="pad")
    torch.testing.assert_close(ours, theirs[: len(ours)], atol=0.02, rtol=0)


def test_a_short_clip_keeps_its_own_steps_and_ends_in_those_of_silence(folder):
    frontend = HuggingFaceEmbeddings(folder, bfloat16=False)
    rate = frontend.sample_rate
    clips = [sound(0.3, rate), sound(1, rate), sound(0.001, rate), torch.zeros(0)]
    together, silent = frontend.of_clips(clips, rate), frontend(torch.zeros(rate))
    for clip, features in zip(clips, together, strict=True):
        own = frontend(clip)
        torch.testing.assert_close(features, torch.cat([own, silent[:, own.shape[1] :]], 1))


@pytest.mark.parametrize("family", ["ast", "clap", "whisper"])
def test_a_long_clip_is_heard_in_windows(family, tmp_path):
    folder = str(pretrained.save_small_model(family, tmp_path))
    frontend, pooled = (HuggingFaceEmbeddings(folder, bfloat16=False, pooled=p) for p in (0, 1))
    window = 1.2 if family == "ast" else 2
    parts = [sound(share * window, frontend.sample_rate) for share in (1, 1, 0.5)]
    whole = torch.cat(parts)
    steps = frontend(whole)
    torch.testing.assert_close(steps, torch.cat([frontend(part) for part in parts], 1))
    assert steps.shape[1] * frontend.frame_seconds == pytest.approx(2.5 * window)
    mean = torch.cat([pooled(part) for part in parts], 1) @ torch.tensor([[0.4], [0.4], [0.2]])
    torch.testing.assert_close(pooled(whole), mean)
    tuned = HuggingFaceEncoder(folder).eval()(HuggingFaceFeatures(folder)(whole)[None])[0]
    assert F.cosine_similarity(tuned, steps.T).mean() > 0.999


def test_bfloat16_is_close_leaves_the_weights_exact_and_follows_new_ones(folder, monkeypatch):
    monkeypatch.setattr(frozen_module, "has_fast_bfloat16", lambda _: True)
    quick_one, exact = (HuggingFaceEmbeddings(folder, bfloat16=own) for own in (True, False))
    waveform, key = sound(0.5, exact.sample_rate), FeatureStore(quick_one, 1.0).folder
    assert 0 < (quick_one(waveform) - exact(waveform)).abs().max() < 0.1
    assert FeatureStore(quick_one, 1.0).folder == key
    torch.testing.assert_close(quick_one.state_dict(), exact.state_dict(), atol=0, rtol=0)
    assert torch.equal(copy.deepcopy(quick_one)(waveform), quick_one(waveform))
    for weight in exact.parameters():
        weight.mul_(0.5)
    quick_one.load_state_dict(exact.state_dict())
    assert (quick_one(waveform) - exact(waveform)).abs().max() < 0.1


@pytest.mark.parametrize(("seconds", "most"), [(0.7, 1), (4, 4), (2, 4)])
def test_claps_two_parts_make_the_whole(clap, seconds, most):
    lower, waveform = ClapLowerStages(clap, bfloat16=False), sound(seconds, 48_000)
    ours = ClapLastStage(clap).eval()(lower.of_clips([waveform], most * 48_000))
    whole = HuggingFaceEmbeddings(clap, bfloat16=False, pooled=True)(waveform)
    torch.testing.assert_close(ours[0], whole.T, atol=1e-4, rtol=0)


def test_the_real_clap_gives_what_its_own_pipeline_does():
    folder = pretrained.cached_clap()
    frontend, waveform = HuggingFaceEmbeddings(folder, pooled=True), sound(3.1, 48_000)
    inputs, _, output = pipeline(folder, waveform)
    theirs = inputs["input_features"][0, 0].T.float()
    torch.testing.assert_close(frontend.family.model_input(waveform), theirs, atol=1e-3, rtol=0)
    assert F.cosine_similarity(frontend(waveform).T, output.pooler_output) > 0.999
    frontend.allows_bfloat16 = False
    torch.testing.assert_close(frontend(waveform).T, output.pooler_output, atol=1e-4, rtol=0)
    assert frontend.frame_seconds == 10 / 32


def test_new_weights_under_an_old_name_are_noticed(tmp_path):
    first, second = (
        FeatureStore(HuggingFaceEmbeddings(str(pretrained.save_small_model("ast", tmp_path))), 1.0)
        for _ in range(2)
    )
    assert first.folder != second.folder


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(SedmetaError, match="Cannot load the model"):
        HuggingFaceEmbeddings(str(tmp_path))


def test_weights_that_are_missing_or_cut_short_are_refused(clap, tmp_path):
    from safetensors.torch import load_file, save_file

    path = shutil.copytree(clap, tmp_path / "model") / "model.safetensors"
    save_file({k: v.clone() for k, v in load_file(path).items() if ".layers.1." not in k}, path)
    with pytest.raises(SedmetaError, match=r"lacks the weights audio_model.*layers\.1"):
        HuggingFaceEmbeddings(str(path.parent))
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(SedmetaError, match="download it again"):
        HuggingFaceEmbeddings(str(path.parent))


def test_a_missing_extra_is_named(clap, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(SedmetaError, match=r"pip install .*huggingface"):
        HuggingFaceEmbeddings(clap)


@pytest.mark.parametrize("preset", ["maml_gb/clap", "maml_gb/clap_tuned"])
def test_claps_presets_train_only_what_they_say(sedmeta, preset, esc50, tmp_path):
    options = [*quick.FEW_SHOT, *pretrained.small_stand_ins(preset, tmp_path / "clap")]
    results = sedmeta("fit", preset, "--out", tmp_path / "run", "--data.root", esc50, *options).json
    assert sedmeta("test", tmp_path / "run").json == results
    model, folder = load_model(tmp_path / "run"), str(tmp_path / "clap")
    whole = HuggingFaceEmbeddings(folder).state_dict()
    assert all(torch.equal(own, whole[name]) for name, own in model.frontend.state_dict().items())
    if "tuned" in preset:
        assert not torch.equal(model.backbone.norm.weight, ClapLastStage(folder).norm.weight)
