"""Trying out a backbone or a machine before a run depends on it."""
