"""A researcher's own small network, callback and Trainer."""

import lightning
import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import nn

from sedmeta.audio import LogMel
from sedmeta.data import DetectionDataModule, EpisodeDataModule
from sedmeta.methods import MAML, MetaMeanTeacher, ProtoNet

BANDS = 16
METHODS = {"maml": MAML, "protonet": ProtoNet, "mmt": MetaMeanTeacher}


class Net(nn.Module):
    def __init__(self, width: int = 6, norm: bool = False):
        super().__init__()
        self.width, self.norm = width, norm
        self.conv = nn.Conv1d(BANDS, width, 3, padding=1)
        self.after = nn.BatchNorm1d(width) if norm else nn.Identity()

    def forward(self, features):
        return self.after(self.conv(features)).tanh().transpose(1, 2)


def episodes(root, **options):
    sizes = {"tasks": 2, "steps_per_epoch": 2, "validation_tasks": 2, "test_tasks": 6}
    return EpisodeDataModule(root, seconds=0.5, **sizes | options)


def mixed_clips(root, **options):
    sizes = {"strong_batch": 2, "weak_batch": 2, "unlabelled_batch": 2, "steps_per_epoch": 2}
    return DetectionDataModule(root, seconds=1.0, **sizes | options)


class Kit:
    """One of the methods at a tiny size, with its data."""

    def __init__(self, name, class_folders, recordings):
        self.cls, self.detects = METHODS[name], name == "mmt"
        self.root = recordings if self.detects else class_folders
        self.options = {"inner_steps": 1} if name == "maml" else {}

    def model(self, backbone=None, cls=None, **options):
        torch.manual_seed(0)
        parts = {"backbone": backbone or Net(), "frontend": LogMel(mels=BANDS)}
        return (cls or self.cls)(**parts | self.options | options)

    def data(self, **options):
        return (mixed_clips if self.detects else episodes)(self.root, **options)

    def watched(self, model, *callbacks, ckpt_path=None, **options):
        watch = Watch()
        watch.trainer = trainer(*callbacks, watch, **options)
        watch.trainer.fit(model, self.data(), ckpt_path=ckpt_path)
        return watch


class Watch(lightning.Callback):
    """Each training batch, and the rates, gradient and weights at each optimiser step."""

    def __init__(self):
        self.batches, self.rates, self.gradients, self.weights = [], [], [], []

    def on_train_start(self, trainer, model):
        def stepped(optimizer, *_):
            groups = optimizer.param_groups
            gradients = [p.grad for g in groups for p in g["params"] if p.grad is not None]
            self.rates.append([float(group["lr"]) for group in groups])
            self.gradients.append(torch.cat([gradient.flatten() for gradient in gradients]))
            self.weights.append(weights(model))

        trainer.optimizers[0].register_step_post_hook(stepped)

    def on_train_batch_start(self, trainer, model, batch, index):
        parts = []
        apply_to_collection(batch, torch.Tensor, lambda x: parts.append(x.numpy().tobytes()))
        self.batches.append(hash(tuple(parts)))


def weights(model):
    return next(model.backbone.parameters()).detach().clone()


def trainer(*callbacks, **options):
    quiet = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    length = {} if "max_epochs" in options else {"max_steps": 4}
    settings = {"accelerator": "cpu", "devices": 1, "num_sanity_val_steps": 0, **length}
    return lightning.Trainer(
        callbacks=list(callbacks), **dict.fromkeys(quiet, False) | settings | options
    )
