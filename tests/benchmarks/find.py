"""`find`, from files to a table."""

from pathlib import Path

import sedmeta
from tests.benchmarks.own_audio import write_recording
from tests.benchmarks.rows import Row, call, command, script, seconds, title
from tests.reference import template_matching

_PLAIN_MINUTES = 60  # template matching holds a whole recording in memory


def find(minutes, as_command):
    def ours():
        if as_command:
            options = "--examples=long.txt", "--out=found.txt", "--overwrite"
            return seconds(command, "find", "long.wav", *options)
        return seconds(lambda: sedmeta.find("long.wav", "long.txt", "found.txt", overwrite=True))

    def plain():
        rows = Path("long.txt").read_text().splitlines()
        examples = [tuple(map(float, row.split()[:2])) for row in rows]
        return seconds(
            script if as_command else call, template_matching.match, "long.wav", examples
        )

    return Row(
        f"{title('find', as_command)}, {minutes} min at 44.1 kHz",
        ours,
        {"plain template matching": plain} if minutes <= _PLAIN_MINUTES else {},
        lambda: write_recording(minutes),
    )


ROWS = [find(3, as_command=False), find(60, as_command=True), find(600, as_command=True)]
