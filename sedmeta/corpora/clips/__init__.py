"""Corpora with one class per clip."""
