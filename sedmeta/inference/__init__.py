"""Trained models, or none, applied to a user's audio."""
