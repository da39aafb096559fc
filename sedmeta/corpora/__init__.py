"""Corpora as they lie on disk: reading, checking and downloading them."""
