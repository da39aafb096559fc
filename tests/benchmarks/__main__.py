import os
import sys

os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # or looking for a GPU would rule out forking
os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # as the command does, here for both sides

from tests.benchmarks.runner import main

main(sys.argv[1:])
