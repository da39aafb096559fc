"""From a corpus on disk to the first training step."""

import functools
import hashlib
import http.server
import os
import shutil
import threading
from pathlib import Path

import torch

import sedmeta
from sedmeta.audio import LogMel, find_audio
from sedmeta.audio.decoding import Excerpt
from sedmeta.corpora.archives import CORPORA, Archive, Corpus
from sedmeta.data.store import FeatureStore
from tests import generated
from tests.benchmarks import peers
from tests.benchmarks.rows import Row, call, command, new_folder, script, seconds, title
from tests.benchmarks.training import first_step
from tests.reference import features, survey


def write_copies(folder, clips, length, rate, classes=None):
    """In a folder for each class, if there are `classes`. Their first samples differ."""
    content = generated.write_sound(Path("sound.wav"), seconds=length, rate=rate).read_bytes()
    for index in range(clips):
        path = Path(folder, str(index % classes) if classes else "", f"{index}.wav")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content[:44] + index.to_bytes(4) + content[48:])


def feature_store(clips, length, rate, peers=None):
    def ours():
        excerpts = [Excerpt(path) for path in find_audio(Path("clips"))]
        return seconds(lambda: FeatureStore(LogMel(), length, cache=new_folder()).load(excerpts))

    def plain():
        paths = find_audio(Path("clips"))
        return seconds(lambda: torch.save(features.of_files(paths, rate), "all.pt"))

    return Row(
        f"feature store, {clips} clips of {length} s at {rate / 1000:g} kHz",
        ours,
        {"plain torchaudio loop": plain},
        lambda: write_copies("clips", clips, length, rate),
        peers or {},
    )


def check(clips, length, as_command):
    def ours():
        if as_command:
            return seconds(command, "check", "clips")
        return seconds(sedmeta.survey_corpus, "clips")

    return Row(
        f"{title('check' if as_command else 'survey_corpus', as_command)}, "
        f"{clips} clips of {length} s",
        ours,
        {"plain script": lambda: seconds(script if as_command else call, survey.listen, "clips")},
        lambda: write_copies("clips", clips, length, 44_100, classes=50),
    )


def start(name, preset, write, *options):
    def prepare():
        write()
        first_step(preset, *options)

    return Row(
        f"`fit` to its first step, {name}", lambda: first_step(preset, *options), {}, prepare
    )


def download(clips):
    def prepare():
        write_copies("clips", clips, 5, 44_100)
        shutil.make_archive("served/corpus", "zip", "clips")

    def ours():
        os.environ["no_proxy"] = "127.0.0.1"
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
        with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            md5 = hashlib.md5(Path("served/corpus.zip").read_bytes()).hexdigest()
            archive = Archive(f"http://127.0.0.1:{server.server_port}/corpus.zip", (md5,))
            CORPORA["generated"] = Corpus("the benchmark", "none", [archive])
            return seconds(lambda: sedmeta.download("generated", new_folder()))

    return Row(f"download(), {clips} clips of 5 s over loopback", ours, {}, prepare)


ROWS = [
    feature_store(2000, 5, 44_100, peers.librosa_features()),
    feature_store(20_000, 1, 22_050),
    check(200, 5, as_command=False),
    check(5000, 5, as_command=True),
    start(
        "2000 clips of 50 classes",
        "maml_gb/folders",
        lambda: write_copies("data", 2000, 5, 8000, 50),
    ),
    start(
        "20000 clips of 400 classes",
        "maml_gb/folders",
        lambda: write_copies("data", 20_000, 5, 8000, 400),
    ),
    start("5000 recordings", "mmt/crnn_cpu", lambda: generated.desed(Path("data"), 1000, 10)),
    start(
        "50000 recordings of 1 s",
        "mmt/crnn_cpu",
        lambda: generated.desed(Path("data"), 10_000),
        "--data.seconds=1",
    ),
    download(500),
]
