"""Corpora with timed events, tags and unlabelled recordings."""
