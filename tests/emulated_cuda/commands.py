"""`sedmeta` commands on CUDA: on the real GPU if there is one, and else on the emulated one."""

import torch

from tests.runs.processes import as_nodes, as_torchrun, run_ranks


class Cuda:
    """Runs each command in a process of its own, with the settings that `run_ranks` takes."""

    def __init__(self):
        self.emulated = not torch.cuda.is_available()

    def __call__(self, *arguments, **settings):
        return self._run([{}], arguments, settings)[0]

    def two_nodes(self, *arguments, **settings):
        """The outcome on each of two nodes that are started separately, and share a card."""
        if not self.emulated:  # NCCL refuses two ranks on one card
            strategy = "--trainer.strategy"
            arguments += (f"{strategy}=DDPStrategy", f"{strategy}.process_group_backend=gloo")
        return self._run(as_nodes(2), (*arguments, "--trainer.num_nodes=2"), settings)

    def two_ranks(self, *arguments, **settings):
        """The outcome on each of two cards, as torchrun starts them, or else on two nodes."""
        if torch.cuda.device_count() == 1:
            return self.two_nodes(*arguments, **settings)
        return self._run(as_torchrun(2), (*arguments, "--trainer.devices=2"), settings, "0,1")

    def _run(self, ranks, arguments, settings, cards="0"):
        visible = {"CUDA_VISIBLE_DEVICES": cards} if self.emulated else {}
        return run_ranks(ranks, *arguments, emulated=self.emulated, **visible | settings)
