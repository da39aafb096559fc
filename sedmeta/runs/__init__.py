"""Run folders and checkpoints, and the commands `fit` and `test` that make and read them."""
