"""An emulated CUDA device, which fails where a real one would. docs/gpu.md says what it can see.

    python -m tests.emulated_cuda fit maml_gb/demo --data.root CLIPS --out RUN

Tensors are CUDA tensors to PyTorch, so they take its CUDA autocast rules and code paths, but their
values live on the CPU. It needs a CUDA build of torch, and no GPU. These variables set it up:

    EMULATED_CARD          H100 (the default), T4, V100, or "old driver"
    CUDA_VISIBLE_DEVICES   the cards, such as 0,1; one card if it is not set
    TRITON_INTERPRET=1     run Triton's kernels in its slow interpreter; otherwise Triton is absent
"""
