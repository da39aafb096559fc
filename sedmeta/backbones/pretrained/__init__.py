"""Encoders that others have trained."""
