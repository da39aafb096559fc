"""How networks run: kernels, precision, ranks, compiling and CUDA graphs."""
