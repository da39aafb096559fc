import hashlib
import http.server
import io
import os
import tarfile
import threading
import zipfile

import pytest

from sedmeta.corpora.archives import CORPORA, Archive, Corpus

AUDIO = os.urandom(3 * 2**20)


def packed(suffix, name="top/audio/a.wav"):
    content = io.BytesIO()
    if suffix == "zip":
        with zipfile.ZipFile(content, "w") as archive:
            archive.writestr(name, AUDIO)
    else:
        with tarfile.open(fileobj=content, mode="w:gz", compresslevel=1) as archive:
            member = tarfile.TarInfo(name)
            member.size = len(AUDIO)
            archive.addfile(member, io.BytesIO(AUDIO))
    return content.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(start)
        start *= server.honours_ranges
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(server.content) - start))
        self.end_headers()
        self.wfile.write(server.content[start : server.breaks.pop() if server.breaks else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def serve(suffix, content, md5=None, breaks=(), honours_ranges=True):
        vars(server).update(
            content=content, breaks=list(breaks), starts=[], honours_ranges=honours_ranges
        )
        archive = Archive(
            f"http://127.0.0.1:{server.server_port}/toy.{suffix}",
            (md5 or hashlib.md5(content).hexdigest(),),
        )
        monkeypatch.setitem(CORPORA, "toy", Corpus("its makers", "CC BY 4.0", [archive]))
        return server

    yield serve
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("suffix", "honours_ranges"), [("zip", True), ("tar.gz", True), ("zip", False)]
)
def test_a_broken_download_resumes_and_a_finished_one_is_not_repeated(
    sedmeta, serve, tmp_path, suffix, honours_ranges
):
    server = serve(suffix, packed(suffix), breaks=[2**21], honours_ranges=honours_ranges)
    assert "The same command continues" in sedmeta("download", "toy", tmp_path).refusal
    for _ in range(2):
        assert "Licence: CC BY 4.0" in sedmeta("download", "toy", tmp_path).err
    assert server.starts == [0, 2**21]
    assert (tmp_path / "audio/a.wav").read_bytes() == AUDIO


def test_a_wrong_checksum_is_not_unpacked(sedmeta, serve, tmp_path):
    serve("zip", packed("zip"), md5="0" * 32)
    assert "MD5" in sedmeta("download", "toy", tmp_path).refusal
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("suffix", ["zip", "tar.gz"])
def test_nothing_is_unpacked_outside_the_folder(sedmeta, serve, tmp_path, suffix):
    serve(suffix, packed(suffix, "../../../escaped.wav"))
    sedmeta("download", "toy", tmp_path / "corpus")
    assert [path.name for path in tmp_path.iterdir()] == ["corpus"]


def test_a_users_file_is_not_overwritten(sedmeta, serve, tmp_path):
    serve("zip", packed("zip"))
    (tmp_path / "audio").mkdir()
    (tmp_path / "audio/a.wav").write_text("mine")
    assert "a.wav" in sedmeta("download", "toy", tmp_path).refusal
    assert (tmp_path / "audio/a.wav").read_text() == "mine"
