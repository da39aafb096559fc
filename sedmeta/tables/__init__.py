"""Annotation tables and system outputs, to and from plain records."""
