"""Other tools' own code, each as a dict of one baseline, which is empty if the tool is not here.

SEDMETA_PEERS names a folder with checkouts called MetaAudio and DESED_task.
"""

import contextlib
import importlib.util
import io
import os
import sys
from pathlib import Path

import numpy as np
import torch
import yaml

from tests import generated
from tests.benchmarks.rows import DEVICE, new_folder, seconds

FOLDER = Path(os.environ.get("SEDMETA_PEERS", "peers")).resolve()
METAAUDIO, DESED_TASK = FOLDER / "MetaAudio/Examples", FOLDER / "DESED_task"
# The 2021 recipe needs Lightning 1. This one has the same network, features and step.
RECIPE = DESED_TASK / "recipes/dcase2023_task4_baseline"


def _metaaudio_network(example, outputs):
    """In float32, which is quicker than the float64 that it ships with."""
    sys.path.insert(0, str(METAAUDIO / example))
    from models.Conv_and_Hybrid import StandardHybrid

    with contextlib.redirect_stdout(io.StringIO()):
        return StandardHybrid(1, 1, "RNN", False, 64, [3, 3], outputs).to(DEVICE)


def _metaaudio_tasks(tasks):
    clips = torch.randn(tasks, 10, 1, 128, 157, device=DEVICE)
    return clips, torch.arange(5, device=DEVICE).repeat(tasks, 2)


def metaaudio_maml(tasks, train=True, second_order=False):
    def timed():
        network = _metaaudio_network("MAML_ESC", 5)
        from learn2learn.algorithms import MAML
        from meta_steps import meta_step_fixed

        model = MAML(network, 0.4, first_order=not second_order)
        parts = model, torch.optim.Adam(model.parameters()), torch.nn.CrossEntropyLoss()
        with torch.backends.cudnn.flags(enabled=not second_order):
            meta_step_fixed(*parts, *_metaaudio_tasks(1), train, 8, 5, 1, 1)
            return seconds(meta_step_fixed, *parts, *_metaaudio_tasks(tasks), train, 8, 5, 1, 1)

    return {"MetaAudio": timed} if METAAUDIO.is_dir() else {}


def metaaudio_protonet(tasks):
    def timed():
        model = _metaaudio_network("Proto_Kaggle18", 64)
        from proto_steps import proto_step_fixed

        parts = model, torch.optim.Adam(model.parameters()), torch.nn.NLLLoss()
        settings = 1, 5, 1, "l2", True
        return seconds(proto_step_fixed, *parts, *_metaaudio_tasks(tasks), *settings, warm_up=1)

    return {"MetaAudio": timed} if METAAUDIO.is_dir() else {}


def librosa_features():
    """The calls with which MetaAudio prepares a corpus."""

    def timed():
        import librosa

        def prepare(paths):
            (out := new_folder()).mkdir()
            for path in paths:
                sound, _ = librosa.load(path, sr=16_000)
                mel = librosa.feature.melspectrogram(
                    y=(sound - sound.mean()) / sound.std(), sr=16_000, n_fft=1024, hop_length=512
                )
                np.save(out / path.stem, 10 * np.log10(mel + 1e-16))

        paths = sorted(Path("clips").iterdir())
        prepare(paths[:1])  # it compiles on first use
        return seconds(prepare, paths)

    return {"librosa": timed} if importlib.util.find_spec("librosa") else {}


def _dcase_encoder():
    sys.path[:0] = [str(RECIPE), str(DESED_TASK)]
    from desed_task.utils.encoder import ManyHotEncoder

    return ManyHotEncoder([f"c{label}" for label in range(10)], 10, 2048, 256, 4, 16_000)


def dcase_step():
    """With the audio in memory. No Trainer runs, so its energy tracker is never started."""

    def timed():
        encoder = _dcase_encoder()
        from desed_task.nnet.CRNN import CRNN
        from desed_task.utils.schedulers import ExponentialWarmup
        from local.sed_trainer import SEDTask4

        config = yaml.safe_load((RECIPE / "confs/default.yaml").read_text())
        student = CRNN(**config["net"]).to(DEVICE)
        optimiser = torch.optim.Adam(student.parameters())
        schedule = {"scheduler": ExponentialWarmup(optimiser, 1e-3, 1000)}
        module = SEDTask4(config, encoder, student, optimiser, scheduler=schedule).to(DEVICE)
        audio, labels = torch.randn(48, 160_000), torch.rand(48, 10, 156).round()

        def step():
            loss = module.training_step((audio.to(DEVICE), labels.to(DEVICE), None, None), 0)
            module.on_before_zero_grad()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

        return seconds(step, warm_up=1)

    return {"DCASE baseline": timed} if RECIPE.is_dir() else {}


def dcase_decoding(clips):
    def timed():
        encoder = _dcase_encoder()
        from local.utils import batched_decode_preds

        scores, reference = generated.detection_case(0, clips, 156, 10)
        batches = torch.from_numpy(scores.values).view(clips, 156, 10).mT.split(24)
        return seconds(
            lambda: [batched_decode_preds(batch, reference.clips, encoder) for batch in batches]
        )

    return {"DCASE baseline": timed} if RECIPE.is_dir() else {}


def scaper_soundscapes(clips):
    """Without its reverb, pitch shift and time stretch, so it does less than `synthesize`."""

    def timed():
        import scaper

        generated.write_sound(Path("backgrounds/noise/0.wav"), seconds=10)
        rng, any_of = np.random.default_rng(0), ("choose", [])

        def mix():
            (out := new_folder()).mkdir()
            for index in range(clips):
                scene = scaper.Scaper(10, "events", "backgrounds", random_state=index)
                scene.sr, scene.ref_db = 16_000, -50
                scene.add_background(any_of, any_of, ("const", 0))
                for _ in range(rng.integers(1, 5)):
                    times = ("const", 0), ("uniform", 0, 7), ("const", 3)
                    scene.add_event(any_of, any_of, *times, ("uniform", 6, 25), None, None)
                scene.generate(str(out / f"{index}.wav"), txt_path=str(out / f"{index}.txt"))

        return seconds(mix)

    return {"Scaper": timed} if importlib.util.find_spec("scaper") else {}
