"""Standing a few items in for many."""


def evenly_spaced(limit: int, count: int) -> slice:
    """Picks evenly spaced items among `count`, starting with the first."""
    return slice(None, None, max(1, -(-count // limit)))
