import os

import pytest
from lightning import Trainer

from sedmeta.config.cluster import launched_devices, require_matching_tasks
from sedmeta.core.errors import SedmetaError

TORCHRUN = {"TORCHELASTIC_RUN_ID": 1, "LOCAL_WORLD_SIZE": 2, "WORLD_SIZE": 4}
TORCHRUN |= {"RANK": 0, "LOCAL_RANK": 0}


def sbatch(tasks, nodes=1, per_node=True, **more):
    """What a batch script sees."""
    own = {"JOB_ID": 7, "JOB_NAME": "train", "NTASKS": tasks, "NNODES": nodes, "NODELIST": "n"}
    own |= {"TASKS_PER_NODE": f"{tasks // nodes}(x{nodes})", "PROCID": 0, "LOCALID": 0, "NODEID": 0}
    own |= {"NTASKS_PER_NODE": tasks // nodes} if per_node else {}
    return {f"SLURM_{name}": value for name, value in (own | more).items()}


def srun(*arguments, **more):
    return sbatch(*arguments, STEP_ID=0, **more)


@pytest.fixture
def ranks(monkeypatch):
    """The number of ranks of a Trainer that is made as `fit` makes it."""

    def ranks(variables, **options):
        monkeypatch.setattr(os, "environ", {name: str(value) for name, value in variables.items()})
        monkeypatch.setattr(os, "isatty", lambda _: "SLURM_PTY_PORT" in variables)
        trainer = Trainer(accelerator="cpu", logger=False, **launched_devices() | options)
        require_matching_tasks(trainer)
        return trainer.num_devices * trainer.num_nodes

    return ranks


@pytest.mark.parametrize(
    ("variables", "options", "expected"),
    [
        ({}, {}, 1),
        ({}, {"devices": 3}, 3),
        ({"MASTER_PORT": 1}, {"num_nodes": 2}, 2),
        (TORCHRUN, {}, 4),
        (TORCHRUN | srun(2, 2), {}, 4),
        (TORCHRUN | sbatch(8, per_node=False), {}, 4),
        (sbatch(1), {}, 1),
        (srun(6, 2), {}, 6),
        (srun(6, 2), {"devices": 3, "num_nodes": 2}, 6),
        (srun(1, NTASKS_PER_NODE=4), {}, 1),
        ({"SLURM_JOB_ID": 7, "SLURM_PROCID": 0}, {"devices": 2}, 2),
        (sbatch(4, JOB_NAME="interactive"), {"devices": 2}, 2),
        (srun(4, JOB_NAME="bash", PTY_PORT=1), {"devices": 2}, 2),
        (srun(1, JOB_NAME="interactive"), {"devices": 2}, 2),
    ],
)
def test_launches_that_work(ranks, variables, options, expected):
    assert ranks(variables, **options) == expected


@pytest.mark.parametrize(
    ("variables", "options", "remedy"),
    [
        ({}, {"num_nodes": 2}, "MASTER_ADDR, MASTER_PORT and NODE_RANK"),
        (TORCHRUN, {"devices": 1, "num_nodes": 1}, "--nproc-per-node 1 --nnodes 1"),
        (sbatch(1), {"devices": 2}, "--nodes=1 --ntasks-per-node=2 .* srun"),
        (srun(2), {"devices": 1}, "--ntasks-per-node=1"),
        (srun(4, 2), {"devices": 4, "num_nodes": 1}, "--nodes=1 --ntasks-per-node=4"),
        (sbatch(4), {"devices": 4}, "Put srun --nodes=1 --ntasks-per-node=4 before"),
        (sbatch(8, per_node=False), {}, "--ntasks=1 --cpus-per-task=8"),
        (srun(4, 2, per_node=False), {}, "--nodes=2 --ntasks-per-node=2 in place of --ntasks"),
        (srun(2, NTASKS_PER_NODE=4), {}, "--ntasks-per-node=2"),
        (srun(2, JOB_NAME="zsh", PTY_PORT=1), {}, "only this one was started"),
        (srun(2, JOB_NAME="interactive"), {}, "SLURM_JOB_NAME=sedmeta"),
    ],
)
def test_launches_that_would_hang_or_repeat_work_are_refused(ranks, variables, options, remedy):
    with pytest.raises(SedmetaError, match=remedy):
        ranks(variables, **options)
