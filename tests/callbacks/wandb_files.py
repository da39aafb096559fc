"""What the real client wrote while offline."""

import json
from types import SimpleNamespace

from wandb.proto.wandb_internal_pb2 import Record

_BLOCK, _FILE_HEADER, _CHUNK_HEADER = 32_768, 7, 7


def _records(path):
    """The file is a LevelDB log: chunks of records, in blocks."""
    content, position, pending = path.read_bytes(), _FILE_HEADER, b""
    while position + _CHUNK_HEADER <= len(content):
        if (left := _BLOCK - position % _BLOCK) < _CHUNK_HEADER:
            position += left
            continue
        length = int.from_bytes(content[position + 4 : position + 6], "little")
        is_last = content[position + 6] in (1, 4)
        position += _CHUNK_HEADER + length
        pending += content[position - length : position]
        if is_last:
            yield Record.FromString(pending)
            pending = b""


def _values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def offline_runs(run_folder):
    runs = []
    for path in sorted(run_folder.glob("wandb/offline-run-*/*.wandb")):
        records = list(_records(path))
        runs.append(
            SimpleNamespace(
                run=next(record.run for record in records if record.HasField("run")),
                config=_values(item for record in records for item in record.config.update),
                rows=[
                    _values(record.history.item) for record in records if record.HasField("history")
                ],
                artifacts=[record.artifact for record in records if record.HasField("artifact")],
            )
        )
    return runs
