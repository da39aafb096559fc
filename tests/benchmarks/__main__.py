import os
import sys

os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # or looking for a GPU would rule out forking

from tests.benchmarks.runner import main

main(sys.argv[1:])
