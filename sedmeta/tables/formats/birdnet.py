"""What BirdNET adds to the formats that it writes: CSV, Raven's and Audacity's."""

import re
from dataclasses import replace

from sedmeta.tables.annotations import EventTable

_TWO_NAMES = re.compile(r"([A-Z][\w-]+ [\w-]+)(?:, |_)(.+)")


def amended(table: EventTable) -> EventTable:
    """Without its stand-in row for an empty recording, and with species by their common name."""
    if not table.events or table.events[0].confidence is None:
        return table
    if table.format == "raven" and "nocall" in table.synonyms:
        return replace(table, events=[event for event in table.events if event.label != "nocall"])
    if table.format != "audacity":
        return table
    names = {label: both for label in table.labels if (both := _TWO_NAMES.fullmatch(label))}
    events = [e._replace(label=names[e.label][2]) if e.label in names else e for e in table.events]
    synonyms = {both[2]: [both[1], both[0]] for both in names.values()}
    return replace(table, events=events, synonyms=synonyms)
