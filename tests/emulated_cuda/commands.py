"""`sedmeta` commands on CUDA: on the real GPU if there is one, and else on the emulated one."""

import torch

from tests.emulated_cuda.forks import Fork, command
from tests.runs.processes import finish, free_port


class Cuda:
    """Runs each command in a process of its own. `prepare` is called there first."""

    def __init__(self):
        self.emulated = not torch.cuda.is_available()

    def start(self, *arguments, prepare=None, **variables):
        card = {"CUDA_VISIBLE_DEVICES": 0} if self.emulated else {}
        loopback = {f"{library}_SOCKET_IFNAME": "lo" for library in ("GLOO", "NCCL")}
        variables = card | loopback | {"MASTER_ADDR": "127.0.0.1"} | variables
        return Fork(command(*arguments, prepare=prepare), self.emulated, **variables)

    def __call__(self, *arguments, **settings):
        return finish(self.start(*arguments, **settings))

    def two_nodes(self, *arguments, **settings):
        """The outcome on each of two nodes that are started separately, and share a card."""
        if not self.emulated:  # NCCL refuses two ranks on one card
            strategy = "--trainer.strategy"
            arguments += (f"{strategy}=DDPStrategy", f"{strategy}.process_group_backend=gloo")
        arguments += ("--trainer.num_nodes=2",)
        return self._together(arguments, settings, [{"NODE_RANK": node} for node in (0, 1)])

    def two_ranks(self, *arguments, **settings):
        """The outcome on each of two cards, as torchrun starts them, or on two nodes."""
        if not self.emulated and torch.cuda.device_count() < 2:
            return self.two_nodes(*arguments, **settings)
        launch = {"TORCHELASTIC_RUN_ID": "test", "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}
        launch |= {"CUDA_VISIBLE_DEVICES": "0,1"} if self.emulated else {}
        ranks = [{"RANK": rank, "LOCAL_RANK": rank} for rank in (0, 1)]
        return self._together(arguments, settings | launch, ranks)

    def _together(self, arguments, settings, ranks):
        port = free_port()
        processes = [self.start(*arguments, MASTER_PORT=port, **settings, **own) for own in ranks]
        try:
            return [finish(process) for process in processes]
        finally:
            for process in processes:
                process.kill()
