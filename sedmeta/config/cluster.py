"""The processes that torchrun or SLURM's srun started, and whether a Trainer agrees with them."""

import os
from typing import NamedTuple

from lightning import Trainer
from lightning.pytorch.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from sedmeta.core.errors import require


class _Layout(NamedTuple):
    """Processes on each node, and nodes, under the Trainer's names for them."""

    devices: int
    num_nodes: int

    def __str__(self) -> str:
        return f"--trainer.devices {self.devices} --trainer.num_nodes {self.num_nodes}"


def launched_devices() -> dict[str, int]:
    """The Trainer's default `devices` and `num_nodes`: one device for each process started.

    Raises:
        SedmetaError: If SLURM's tasks could never join in one run, whatever the Trainer's options.
    """
    layout = _torchrun_layout() or _slurm_layout()
    return layout._asdict() if layout else {"devices": 1}


def require_matching_tasks(trainer: Trainer) -> None:
    """Refuse a Trainer that would wait for processes that never come, or ignore some that did."""
    asked = _Layout(trainer.num_devices, trainer.num_nodes)
    if started := _torchrun_layout():
        require(
            asked == started,
            f"torchrun started processes for {started}, and the run has {asked}. Leave those "
            f"options out, or use torchrun --nproc-per-node {asked.devices} "
            f"--nnodes {asked.num_nodes}.",
        )
    elif started := _slurm_layout():
        require(
            asked == started,
            f"SLURM's tasks are for {started}, and the run has {asked}. Each device needs one "
            f"task. Leave those options out, or give sbatch --nodes={asked.num_nodes} "
            f"--ntasks-per-node={asked.devices} --gpus-per-node={asked.devices} and put srun "
            "before the command.",
        )
    elif isinstance(getattr(trainer.strategy, "cluster_environment", None), LightningEnvironment):
        require(
            asked.num_nodes == 1 or "MASTER_PORT" in os.environ,
            f"Nothing has started the other nodes of --trainer.num_nodes {asked.num_nodes}. Use "
            "srun or torchrun, or run the command on each node with MASTER_ADDR, MASTER_PORT and "
            "NODE_RANK set.",
        )


def _torchrun_layout() -> _Layout | None:
    if not TorchElasticEnvironment.detect():
        return None
    devices = int(os.environ["LOCAL_WORLD_SIZE"])
    return _Layout(devices, int(os.environ["WORLD_SIZE"]) // devices)


def _slurm_layout() -> _Layout | None:
    """None outside SLURM, and at an interactive prompt, where Lightning starts the processes."""
    if "SLURM_NTASKS" not in os.environ:
        return None
    tasks, nodes = int(os.environ["SLURM_NTASKS"]), int(os.environ.get("SLURM_NNODES", 1))
    if SLURMEnvironment.job_name() in ("bash", "interactive"):
        require(
            tasks == 1 or "SLURM_STEP_ID" not in os.environ or not _is_srun_task(),
            f"In an interactive SLURM job, each of srun's {tasks} tasks would run a copy of its "
            "own. Put SLURM_JOB_NAME=sedmeta before srun to join them in one run, or use "
            "srun --ntasks=1.",
        )
        return None
    if tasks == 1:
        return _Layout(1, 1)
    devices = -(-tasks // nodes)
    spread = f"--nodes={nodes} --ntasks-per-node={devices}"
    for_cores = f"For one process with {tasks} cores, ask for --ntasks=1 --cpus-per-task={tasks}."
    require(
        _is_srun_task(),
        f"The SLURM job has {tasks} tasks, and only this one was started. Put srun {spread} "
        f"before the command. {for_cores}",
    )
    require(
        int(os.environ.get("SLURM_NTASKS_PER_NODE", 0)) * nodes == tasks,
        f"SLURM must be told how many of the {tasks} tasks each node has: give sbatch or srun "
        f"{spread} in place of --ntasks. {for_cores}",
    )
    return _Layout(devices, nodes)


def _is_srun_task() -> bool:
    """A batch script, or a shell in an allocation, has a task's variables too, but runs once."""
    variables = os.environ
    if "SLURM_STEP_ID" not in variables:
        # Every allocation sets this count, and only srun adds a step to it.
        return "SLURM_PROCID" in variables and "SLURM_TASKS_PER_NODE" not in variables
    at_a_prompt = "SLURM_PTY_PORT" in variables and any(map(os.isatty, (0, 1, 2)))
    return not at_a_prompt or variables.get("SLURM_TASK_PID") == str(os.getpid())
