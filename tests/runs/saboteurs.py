"""Callbacks that do to a run what a cluster does."""

import os
import resource
import signal

from lightning import Callback


class Sabotage(Callback):
    """Acts on SABOTAGE, `action step rank`, so that the run's options stay the same."""

    def __init__(self):
        self.action, step, rank = os.environ.get("SABOTAGE", "none 0 0").split()
        self.step, self.rank = int(step), int(rank)
        if self.action == "kill_in_store":
            die_while_writing(".keys.npy")

    def on_train_batch_start(self, trainer, model, *_):
        if (trainer.global_step, trainer.global_rank) != (self.step, self.rank):
            return
        if self.action.startswith("SIG"):
            os.kill(os.getpid(), getattr(signal, self.action))
        elif self.action == "kill_in_checkpoint":
            die_while_writing(".ckpt")
        elif self.action == "full_disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        elif self.action == "nan":
            model.trainable[-1].data.fill_(float("nan"))

    def on_test_batch_start(self, *_):
        if self.action == "kill_in_test":
            os.kill(os.getpid(), signal.SIGKILL)


def die_while_writing(suffix):
    """SIGKILL this process with half of such a file on disk."""
    fsync = os.fsync

    def torn(descriptor):
        if suffix in os.readlink(f"/proc/self/fd/{descriptor}"):  # noqa: PTH115
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)
        fsync(descriptor)

    os.fsync = torn
