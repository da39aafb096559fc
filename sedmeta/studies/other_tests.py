"""A sweep's tests of a run on other corpora, made again when the run or the corpus changes.

A task of a SLURM array runs this module: `python -m sedmeta.studies.other_tests RUN NAME ROOT`,
followed by the modules to allow.
"""

import hashlib
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from sedmeta._utils.console import report_on_stderr
from sedmeta._utils.files import read_text, write_text
from sedmeta.core.errors import SedmetaError

_SOURCES = ".sources"


def is_tested(run: Path, name: str, root: str) -> bool:
    """Whether `run/tests/name` has results of the run and of `root` as they are now."""
    stamp = run / "tests" / name / _SOURCES
    return stamp.exists() and read_text(stamp) == _sources(run, root)


def ensure_tested(run: Path, name: str, root: str, allow: Collection[str]) -> None:
    """Test `run` on the data preset `name`, into `run/tests/name`, unless that is done."""

    if is_tested(run, name, root):
        return
    from sedmeta.runs.evaluation import evaluate

    out, partial = run / "tests" / name, run / ".test.partial"
    shutil.rmtree(partial, ignore_errors=True)
    evaluate(run, {"data.root": root, "trainer.devices": 1}, data=name, out=partial, allow=allow)
    write_text(partial / _SOURCES, _sources(run, root))
    shutil.rmtree(out, ignore_errors=True)
    out.parent.mkdir(exist_ok=True)
    partial.rename(out)


def _sources(run: Path, root: str) -> str:
    """A digest of the names, sizes and times of the files that a test reads."""
    digest = hashlib.sha256()
    results = run / "metrics.json"  # written anew whenever the run has trained on
    for path in (results, *_files_in(Path(root), set())):
        status = path.stat()
        digest.update(os.fsencode(f"{path.name} {status.st_size} {status.st_mtime_ns}\n"))
    return digest.hexdigest()


def _files_in(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for path in sorted(folder.glob("[!.]*")):
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in seen:
            yield from _files_in(path, seen)


if __name__ == "__main__":
    report_on_stderr()
    try:
        ensure_tested(Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:])
    except SedmetaError as error:
        sys.exit(f"sedmeta: {error}")
