"""A sweep's runs as the tasks of a SLURM array."""

import logging
import re
import shlex
import sys
from pathlib import Path

from sedmeta._utils.files import read_text, write_text
from sedmeta.config.presets import EXPERIMENTS
from sedmeta.studies import other_tests
from sedmeta.studies.sweep_plan import Job

log = logging.getLogger(__name__)


def write_array(path: Path, jobs: list[Job], wandb: str | None) -> None:
    """Write the script for sbatch. It stops in time and requeues as slurm.sbatch does."""
    if not jobs:
        path.unlink(missing_ok=True)
        log.info("Every run is finished.")
        return
    template = read_text(EXPERIMENTS / "templates/slurm.sbatch")
    lines = [
        "#!/bin/bash",
        f"#SBATCH --array=0-{len(jobs) - 1}",
        "#SBATCH --ntasks=1",
        "#SBATCH --gpus=1",
        *re.findall(r"^#SBATCH --(?!nodes|\w+-per-node).*", template, re.MULTILINE),
        "",
        f"cd {shlex.quote(str(Path.cwd()))} || exit",
        "# The signal reaches only what srun starts. Without SLURM, a task can be run by hand.",
        'launch() { if command -v srun >/dev/null; then srun "$@"; else "$@"; fi; }',
        "",
        'case "$SLURM_ARRAY_TASK_ID" in',
    ]
    for index, job in enumerate(jobs):
        commands = (f"  launch {shlex.join(command)}" for command in _commands(job, wandb))
        lines += [f"{index})", " &&\n".join(commands), "  ;;"]
    lines += [
        "*)",
        '  echo "There is no task $SLURM_ARRAY_TASK_ID." >&2',
        "  false",
        "  ;;",
        "esac",
    ]
    write_text(path, "\n".join([*lines, template[template.index("status=$?") :]]))
    log.info(f"Submit the {len(jobs)} unfinished runs with: sbatch {shlex.quote(str(path))}")


def _commands(job: Job, wandb: str | None) -> list[list[str]]:
    """Each of them returns at once, or resumes, when a task is run again."""
    logging_to = [f"--wandb={wandb}", f"--wandb.group={job.folder.parent.name}"] if wandb else []
    test = [sys.executable, "-m", other_tests.__name__, str(job.folder)]
    return [
        ["sedmeta", "fit", job.preset, f"--out={job.folder}", *job.arguments, *logging_to],
        *([*test, name, root, *job.named_modules()] for name, root in job.other_tests.items()),
    ]
