"""On-disk layouts and annotation tables, to and from plain records."""
