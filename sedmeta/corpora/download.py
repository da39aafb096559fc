"""`sedmeta download`: fetch, verify and unpack a public corpus."""

import hashlib
import http.client
import logging
import shutil
import tarfile
import urllib.error
import urllib.request
import zipfile
from pathlib import Path

from sedmeta._utils.progress import progress
from sedmeta.core.errors import SedmetaError, refuse_problems, require, suggestion
from sedmeta.corpora.archives import CORPORA, Archive

log = logging.getLogger(__name__)


def download(name: str, folder: str | Path) -> Path:
    """Put the corpus `name` in `folder`. The same call again continues where it stopped."""
    require(
        name in CORPORA,
        f"There is no download {name}. There are {', '.join(CORPORA)}.{suggestion(name, CORPORA)}",
    )
    corpus, folder = CORPORA[name], Path(folder).expanduser()
    log.info(f"{name} is by {corpus.credit}. Licence: {corpus.licence}.")
    for archive in corpus.archives:
        file = folder / ".download" / archive.url.rpartition("/")[2]
        staging, done = file.with_name(f"{file.name}.unpacked"), file.with_name(f"{file.name}.done")
        try:
            if file.exists() or not (staging.exists() or done.exists()):
                _fetch(archive, file)
                _unpack(file, staging)
                file.unlink()
            if staging.exists():
                _move_in(staging, folder, archive.strip_top_folder)
                done.touch()
                shutil.rmtree(staging)
        except (OSError, http.client.HTTPException) as error:
            raise SedmetaError(
                f"Getting {archive.url} failed: {error}. The same command continues."
            ) from error
    if corpus.remainder:
        log.info(corpus.remainder)
    return folder


def _fetch(archive: Archive, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    have = file.stat().st_size if file.exists() else 0
    request = urllib.request.Request(
        archive.url, headers={"Range": f"bytes={have}-"} if have else {}
    )
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            have = have if response.status == 206 else 0  # a server may ignore the range
            size = None if response.length is None else have + response.length
            with (
                file.open("ab" if have else "wb") as out,
                progress(file.name, "B", total=size, initial=have, unit_scale=True) as bar,
            ):
                while block := response.read(2**20):
                    bar.update(out.write(block))
            if response.length:
                raise ConnectionError("the connection closed early")
    except urllib.error.HTTPError as error:
        if error.code != 416:  # the range starts at the end: all of it is here
            raise
    with file.open("rb") as content:
        found = hashlib.file_digest(content, "md5").hexdigest()
    if found not in archive.md5:
        file.unlink()
        raise SedmetaError(
            f"{archive.url} has the MD5 sum {found}, not {archive.md5[0]}. It was discarded."
        )


def _unpack(file: Path, staging: Path) -> None:
    title = f"Unpacking {file.name}"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        if file.suffix == ".zip":
            with zipfile.ZipFile(file) as packed:
                # It keeps every name inside, and makes no links.
                packed.extractall(staging, progress(title, "file", packed.namelist()))
        else:
            with tarfile.open(file) as members:
                members.extractall(staging, progress(title, "file", members), filter="data")
    except (tarfile.TarError, zipfile.BadZipFile) as error:
        raise SedmetaError(f"{file} was not unpacked: {error}.") from error


def _move_in(staging: Path, folder: Path, strip_top_folder: bool) -> None:
    tops = list(staging.glob("[!._]*"))
    top = tops[0] if strip_top_folder and len(tops) == 1 and tops[0].is_dir() else staging
    moves = {path: folder / path.relative_to(top) for path in top.rglob("*") if path.is_file()}
    refuse_problems(
        [
            str(target)
            for source, target in moves.items()
            if target.exists() and target.read_bytes() != source.read_bytes()
        ],
        "These files exist and differ from the corpus's. Move them away, and run this again:",
    )
    for source, target in moves.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
