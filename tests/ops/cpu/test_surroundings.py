"""The CPU's kernels among hooks, subclasses, threads, forks and caches."""

import copy
import functools
import multiprocessing

import numba
import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import sedmeta as package
from sedmeta.ops.cpu import compiling, launch
from sedmeta.ops.cpu.blocks import fusing_sequences
from sedmeta.ops.cpu.norm_block import map_moments
from sedmeta.ops.operations import SharedOperations
from sedmeta.ops.tape import Tape
from sedmeta.ops.task_axis import over_tasks
from tests import generated, quick
from tests.ops.cpu.networks import NETWORKS, built, error, flat, results
from tests.user_backbones import Convolutional


def test_hooks_still_see_their_layers():
    network, features, seen = NETWORKS["max"](), torch.randn(2, 23, 37), []
    for layer in network.layers[0][0], network.layers[3][1]:
        layer.register_forward_hook(lambda _, __, output: seen.append(output))
    network(features)
    with fusing_sequences(network, features):
        network(features)
    assert len(seen) == 4
    assert max(map(error, seen[2:], seen[:2], strict=True)) < 1e-5


def test_a_global_hook_sees_every_layer():
    network, features, seen = NETWORKS["max"](), torch.randn(2, 23, 37), set()
    hook = nn.modules.module.register_module_forward_hook(lambda layer, *_: seen.add(layer))
    with hook, fusing_sequences(network, features):
        network(features)
    assert seen == set(network.modules())


@pytest.mark.parametrize("place", [0, 1])
def test_a_subclass_keeps_its_forward(place):
    network, features = NETWORKS["max"](), torch.randn(2, 23, 37)
    layer = network.layers[0][place]
    plain = type(layer).forward
    layer.__class__ = type("Negated", (type(layer),), {"forward": lambda *own: -plain(*own)})
    expected = network(features)
    with fusing_sequences(network, features):
        assert error(network(features), expected) < 1e-5


def test_a_backbone_may_checkpoint_its_activations():
    network, features = NETWORKS["max"](), torch.randn(2, 23, 37)
    expected = torch.autograd.grad(network(features).sum(), [*network.parameters()])
    with SharedOperations(), fusing_sequences(network, features):
        loss = checkpoint(network, features, use_reentrant=False).sum()
    assert error(flat(torch.autograd.grad(loss, [*network.parameters()])), flat(expected)) < 1e-4


def test_a_fused_blocks_output_may_be_viewed_at_second_order():
    network, features = Convolutional(), torch.randn(2, 23, 37)
    weights = {name: own[None] for name, own in network.named_parameters()}
    expected = network(features)
    with SharedOperations(second_order=True), fusing_sequences(network, features):
        assert error(network(features), expected) < 1e-5
    assert error(over_tasks(network, weights, features[None], True)[0], expected) < 1e-5


def test_an_input_that_needs_a_gradient_gets_it_and_vmap_works():
    network, features = NETWORKS["mean"]().eval(), torch.randn(2, 23, 37, requires_grad=True)

    def derivatives():
        (slope,) = torch.autograd.grad(network(features).square().sum(), features)
        return slope, torch.vmap(network)(features[:, None])

    expected = derivatives()
    with fusing_sequences(network, features):
        assert max(map(error, derivatives(), expected, strict=True)) < 1e-5


def test_a_batch_norm_of_the_wrong_width_is_refused():
    network = nn.Sequential(nn.Conv2d(2, 9, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU()).eval()
    maps = torch.ones(1, 2, 8, 8)
    with fusing_sequences(network, maps), pytest.raises(RuntimeError, match="4 channels"):
        network(maps)


def test_threads_change_no_result(set_threads):
    features, found = torch.randn(5, 23, 37), []
    network = built("gated", features)
    for threads in (1, 3):
        set_threads(threads)
        torch.manual_seed(1)
        found.append(results(copy.deepcopy(network), features, Tape().recording()))
    assert max(map(error, *found, strict=True)) < 1e-5


def check_a_kernel():
    maps = torch.randn(2, 16, 3, 3)
    assert error(map_moments(maps)[0], maps.mean((0, 2, 3))) < 1e-5


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_forked_process_can_run_them_too():
    check_a_kernel()
    child = multiprocessing.get_context("fork").Process(target=check_a_kernel, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0


@pytest.mark.parametrize("fault", ["no folder", "damaged"])
def test_they_run_without_their_cache(fault, tmp_path, monkeypatch):
    monkeypatch.setattr(
        compiling, "_compiled", functools.lru_cache(1)(compiling._compiled.__wrapped__)
    )
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    if fault == "damaged":
        check_a_kernel()
        next(tmp_path.rglob("*.nbc")).write_bytes(b"")
        compiling._compiled.cache_clear()
    else:
        (tmp_path / "cache").touch()
    check_a_kernel()


@pytest.mark.parametrize("enabled", [True, False])
def test_the_option_fast_paths_decides(enabled, launched, sedmeta, class_folders, tmp_path):
    options = *quick.SMALL_MAML, f"--model.fast_paths={enabled}", "--data.root", class_folders
    assert sedmeta("fit", "maml_gb/demo", "--out", tmp_path / "run", *options).status == 0
    assert bool(launched) == enabled


def test_only_a_long_recording_takes_them_and_its_scores_stay(launched, recordings, tmp_path):
    run = tmp_path / "run"
    package.fit("mmt/demo", run, [*quick.DETECTION, "--data.root", recordings])

    def scores(seconds, enabled):
        launched.clear()
        out, options = tmp_path / f"{seconds}_{enabled}", {"model.fast_paths": enabled}
        sound = generated.write_sound(tmp_path / "a.wav", seconds=seconds)
        with launch.cpu_kernels(False):  # as a program starts
            package.detect(run, sound, scores=out, options=options)
        return np.loadtxt(out / "a.tsv", skiprows=1), bool(launched)

    (fast, is_fused), (plain, ignores_option) = scores(50, True), scores(50, False)
    assert is_fused and not ignores_option and not scores(5, True)[1]
    np.testing.assert_allclose(fast, plain, atol=1e-4)
