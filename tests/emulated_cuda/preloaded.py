"""Imported once, by the process from which the others are forked. It must not start CUDA."""

import contextlib
import gc
import importlib
import os
import sys

if os.environ.get("HIDE_TRITON"):  # torch would import it, before a test can choose its interpreter
    sys.modules["triton"] = None

for name in (
    *("pytest", "hypothesis", "torch._dynamo", "wandb", "matplotlib.figure"),
    *("sedmeta.cli", "sedmeta.data", "sedmeta.runs.training", "sedmeta.runs.evaluation"),
    "tests.emulated_cuda.process",
):
    with contextlib.suppress(ImportError):
        importlib.import_module(name)
gc.freeze()
