"""`sedmeta sweep`: a grid of runs over seeds, here or as a SLURM array."""

from collections.abc import Mapping
from pathlib import Path

from sedmeta._utils.files import write_json
from sedmeta._utils.lazy import heavy_imports
from sedmeta._utils.parallel import attempt
from sedmeta.config.arguments import Options, as_arguments
from sedmeta.core.errors import SedmetaError, refuse_problems, require_at_least, some_of
from sedmeta.runs.folder import RunFolder
from sedmeta.studies.other_tests import is_tested
from sedmeta.studies.sweep_array import write_array
from sedmeta.studies.sweep_file import read_sweep
from sedmeta.studies.sweep_plan import Job, find_sweep, plan_sweep
from sedmeta.studies.sweep_workers import run_here

SETTING = "setting.json"


def sweep(
    file: str | Path,
    out: str | Path,
    roots: Mapping[str, str | Path],
    options: Options = (),
    *,
    seeds: list[int] | None = None,
    jobs: int | None = None,
    slurm: bool = False,
    wandb: str | None = None,
) -> list[Path]:
    """Make each run that is not finished, and return all their folders.

    Args:
        file: A name from `sedmeta list --sweeps`, or a YAML file.
        out: The folder for all the runs.
        roots: Each corpus's folder, by its layout.
        options: Overrides for every run. Only the grid's values win over them.
        seeds: In place of the file's.
        jobs: Runs at a time. By default one for each GPU, or one on a CPU.
        slurm: Run nothing, and write `array.sbatch` in `out`.
        wandb: A Weights & Biases project, in which each setting is a group.

    Raises:
        SedmetaError: If runs failed, or were made with other options or data. The rest are made.
        Preempted: After Ctrl-C, SIGTERM or SIGUSR1, once each run under way is saved.
    """
    require_at_least(1, jobs=jobs)
    out, arguments = Path(out).expanduser().resolve(), as_arguments(options)
    planned = plan_sweep(read_sweep(find_sweep(file), seeds), out, roots, arguments)
    for position, job in enumerate(planned):
        write_json(job.folder.with_name(SETTING), {"position": position, "setting": job.setting})
    if slurm:
        write_array(out / "array.sbatch", _unfinished(planned), wandb)
    else:
        failures = run_here(planned, jobs, wandb)
        summary = f"{len(failures)} of {len(planned)} runs failed. Their logs lie beside them."
        _refuse(failures, summary)
    return [job.folder for job in planned]


def _unfinished(jobs: list[Job]) -> list[Job]:
    """Runs that were made with other options or data are refused now, and not in the queue."""
    states = [(job, attempt(_is_finished, job)) for job in jobs]
    refused = {job.name: str(state) for job, state in states if isinstance(state, SedmetaError)}
    _refuse(refused, f"{len(refused)} of {len(jobs)} runs cannot go on.")
    return [job for job, is_finished in states if not is_finished]


def _is_finished(job: Job) -> bool:
    if not job.folder.exists():
        return False
    with heavy_imports():
        from sedmeta.config.trainer import own_seed
        from sedmeta.runs.kept_settings import setup_for
        from sedmeta.runs.training import is_finished

    with own_seed():
        setup = setup_for(RunFolder(job.folder), job.preset, job.arguments)
        return is_finished(RunFolder(job.folder), setup) and all(
            is_tested(job.folder, name, root) for name, root in job.other_tests.items()
        )


def _refuse(reasons: dict[str, str], summary: str) -> None:
    """Give each reason once, with the names of its runs."""
    runs: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        runs.setdefault(reason, []).append(name)
    refuse_problems([f"{some_of(names)}: {reason}" for reason, names in runs.items()], summary)
