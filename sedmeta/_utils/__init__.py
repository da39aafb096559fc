"""Plumbing that knows nothing of sound."""
