"""Checkpoint files: finding and reading them, in any format, and matching their weights."""
