"""Without a GPU, the kernels run in Triton's interpreter and are compiled for an H100."""

import os

import pytest
import torch
import torch.nn.functional as F

pytest.importorskip("triton")


def compare_with_float64(device, dtype, tolerance):
    from sedmeta.ops.fused_first_block import pooled_product

    for (bands, frames), window, width, ceil_mode in [
        ((7, 11), (3, 3), 5, True),
        ((50, 100), (3, 3), 16, False),
        ((2, 9), (2, 3), 20, True),
    ]:
        # Small whole numbers, which every precision holds exactly, so the same places win.
        patches = torch.randint(-3, 4, (2, 3, bands, frames, 16), device=device)
        weights = torch.randint(-3, 4, (2, 16, width), device=device)

        def plain(patches, weights, window, ceil_mode):
            maps = torch.einsum("tbhwk,tkc->btchw", patches, weights)
            return (
                F.max_pool2d(maps.flatten(1, 2), window, ceil_mode=ceil_mode)
                .unflatten(1, (2, -1))
                .permute(0, 3, 4, 1, 2)
            )

        results = []
        for function, precision in [(pooled_product, dtype), (plain, torch.float64)]:
            own = weights.to(precision).requires_grad_()
            pooled = function(patches.to(precision), own, window, ceil_mode)
            (first,) = torch.autograd.grad(pooled.square().sum(), own, create_graph=True)
            results.append((pooled, first, *torch.autograd.grad((first * own.detach()).sum(), own)))
        for fused, exact in zip(*results, strict=True):
            assert (fused - exact).norm() <= tolerance * exact.norm()


@pytest.mark.gpu(triton=True)
def test_the_kernels_equal_float64_to_second_order():
    is_interpreted = os.environ.get("TRITON_INTERPRET") == "1"  # it has no bfloat16 arithmetic
    compare_with_float64(
        "cuda", *(torch.float32, 1e-6) if is_interpreted else (torch.bfloat16, 0.01)
    )


@pytest.mark.parametrize(
    ("name", "last"),
    [("_product_kernel", True), ("_product_kernel", False), ("_transpose_kernel", 8)],
)
def test_the_kernels_compile_for_an_h100(name, last, tmp_path, monkeypatch):
    import triton
    from triton.backends.compiler import GPUTarget

    from sedmeta.ops import fused_first_block

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel = getattr(fused_first_block, name)
    types = [
        "*bf16",
        "*fp32" if "transpose" in name else "*bf16",
        "*bf16",
        "*u8",
        *["i32"] * 7,
        *["constexpr"] * 5,
    ]
    constants = dict(zip(kernel.arg_names[-5:], (3, 3, 64, 64, last), strict=True))
    source = triton.compiler.ASTSource(
        kernel, dict(zip(kernel.arg_names, types, strict=True)), constants
    )
    assert "mma" in triton.compile(source, GPUTarget("cuda", 90, 32)).asm["ptx"]
