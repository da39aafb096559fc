"""One HTML file, from the files in `web/`, the table, and each shown event's excerpt."""

import base64
import gzip
import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template
from typing import NamedTuple

from sedmeta.inference.review.excerpts import Excerpt
from sedmeta.inference.review.sampling import Strata
from sedmeta.tables.annotations import EventTable
from sedmeta.tables.formats import task4
from sedmeta.tables.writing import table_as_text

_WEB = Path(__file__).with_name("web")
_SCRIPTS = ("verdicts.js", "precision.js", "stage.js", "page.js")


class Shown(NamedTuple):
    """An event on the page."""

    excerpt: Excerpt
    channel: int | None  # if it is heard on one of several


def as_page(
    table: EventTable, rows: Sequence[int], strata: Strata, shown: Mapping[int, Shown]
) -> str:
    """`strata` are those of the table's `rows`, of which some are `shown`, in that order."""
    cell_of = dict(
        zip(rows, zip(strata.label.tolist(), strata.bin.tolist(), strict=True), strict=True)
    )
    sizes = Counter(cell_of.values())
    earlier = Counter((cell_of[r], table.events[r].verdict) for r in rows if r not in shown)
    name = table.path.absolute().name.encode(errors="backslashreplace").decode()
    review = {
        "title": name,
        "saveAs": f"{Path(name).stem.partition('.reviewed')[0]}.reviewed.csv",
        "labels": strata.labels,
        "thresholds": strata.thresholds,
        "byLabel": strata.by_label,
        "cells": [
            {"label": cell[0], "bin": cell[1], "size": size}
            | {verdict: earlier[cell, verdict] for verdict in ("right", "wrong")}
            for cell, size in sizes.items()
        ],
        "events": [_details(table, row, cell_of[row], own) for row, own in shown.items()],
    }
    lines = gzip.compress(json.dumps(_table_lines(table, shown)).encode(), 1, mtime=0)
    media = [_element("table", lines)]
    for row, (excerpt, *_) in shown.items():
        media += [_element(f"picture-{row}", excerpt.picture)]
        media += [_element(f"sound-{row}", excerpt.sound)]
    # The browser keeps verdicts under this, so another page finds none of them, whatever its name.
    digest = hashlib.sha256(json.dumps(review["events"]).encode())
    for element in media:
        digest.update(element.encode())
    return Template(_read("page.html")).substitute(
        style=_read("page.css"),
        script="\n".join(map(_read, _SCRIPTS)),
        # With no < in it, users' text cannot end the element.
        review=json.dumps(review | {"id": digest.hexdigest()[:20]}).replace("<", "\\u003c"),
        media="\n".join(media),
    )


def _read(name: str) -> str:
    return (_WEB / name).read_text(encoding="utf-8")


def _element(name: str, content: bytes) -> str:
    return f'<script type="text/plain" id="{name}">{base64.b64encode(content).decode()}</script>'


def _details(table: EventTable, row: int, cell: tuple[int, int], shown: Shown) -> dict:
    event, excerpt = table.events[row], shown.excerpt
    return {
        "row": row,
        "label": cell[0],
        "bin": cell[1],
        "file": event.file,
        "onset": event.onset,
        "offset": event.offset,
        "confidence": event.confidence,
        "clock": event.clock_text,
        "channel": shown.channel,
        "verdict": event.verdict or "",
        "seen": excerpt.seen,
        "heard": excerpt.heard,
        "top": excerpt.top_hz,
        "warp": excerpt.warp,
        "band": excerpt.band,
        "slowed": excerpt.slowed,
    }


def _table_lines(table: EventTable, shown: Mapping[int, Shown]) -> list[str]:
    """The table to save, as CSV. The line of a shown event lacks only its verdict."""
    events = [e._replace(onset=round(e.onset, 6), offset=round(e.offset, 6)) for e in table.events]
    verdicts = ["verdict", *(None if row in shown else e.verdict for row, e in enumerate(events))]
    rows = task4.as_rows(events, table.files, table.names_channels)
    verdicts += [None] * (len(rows) - len(verdicts))
    return [
        table_as_text([[*row, verdict]], ",")[:-1]
        for row, verdict in zip(rows, verdicts, strict=True)
    ]
