"""`sedmeta sweep`: a grid of runs over seeds, here or as a SLURM array."""

import contextlib
import logging
import multiprocessing
import os
import re
import shlex
import traceback
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from sedmeta._utils.console import report_on_stderr
from sedmeta._utils.files import write_json, write_text
from sedmeta._utils.lazy import heavy_imports
from sedmeta._utils.parallel import usable_cores
from sedmeta.config.arguments import Options, as_arguments
from sedmeta.config.presets import flattened, load_preset
from sedmeta.core.errors import Preempted, SedmetaError, refuse_problems, require_at_least
from sedmeta.studies.sweep_plan import Job, plan_sweep

log = logging.getLogger(__name__)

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
        options: Overrides for every run. The sweep's own settings win over them.
        seeds: In place of the file's.
        jobs: Runs at a time. By default one for each GPU, or one on a CPU.
        slurm: Run nothing, and write `array.sbatch` in `out`.
        wandb: A Weights & Biases project, in which each setting is a group.
    """
    require_at_least(1, jobs=jobs)
    out, arguments = Path(out).expanduser().resolve(), as_arguments(options)
    planned = plan_sweep(file, out, roots, seeds)
    for position, job in enumerate(planned):
        write_json(job.folder.with_name(SETTING), {"position": position, "setting": job.setting})
    if slurm:
        _write_array(
            out / "array.sbatch",
            [job for job in planned if not _is_finished(job)],
            arguments,
            wandb,
        )
    else:
        _run_here(planned, arguments, jobs, wandb)
    return [job.folder for job in planned]


def _is_finished(job: Job) -> bool:
    folders = [job.folder, *(job.folder / "tests" / name for name in job.other_tests)]
    return all((folder / "metrics.json").exists() for folder in folders)


def _fit_arguments(job: Job, arguments: list[str]) -> list[str]:
    own = {
        name: value
        for name, value in job.options.items()
        if name in job.setting or name == "seed_everything"
    }
    return ["--trainer.devices=1", *as_arguments(job.options), *arguments, *as_arguments(own)]


def _write_array(path: Path, jobs: list[Job], arguments: list[str], wandb: str | None) -> None:
    if not jobs:
        log.info("Every run is finished.")
        return
    lines = [
        "#!/bin/bash",
        f"#SBATCH --array=0-{len(jobs) - 1}",
        "#SBATCH --gpus=1",
        "#SBATCH --cpus-per-task=4",
    ]
    lines += [
        "#SBATCH --requeue",
        "set -e",
        f"cd {shlex.quote(str(Path.cwd()))}",
        'case "$SLURM_ARRAY_TASK_ID" in',
    ]
    for index, job in enumerate(jobs):
        logging_to = (
            [f"--wandb={wandb}", f"--wandb.group={job.folder.parent.name}"] if wandb else []
        )
        commands = [
            ["fit", job.preset, f"--out={job.folder}", *_fit_arguments(job, arguments), *logging_to]
        ]
        for name, root in job.other_tests.items():
            allowed = [f"--allow={module}" for module in _named_modules(job, arguments)]
            commands.append(
                [
                    "test",
                    str(job.folder),
                    f"--data={name}",
                    f"--data.root={root}",
                    f"--out={job.folder}/tests/{name}",
                    *allowed,
                ]
            )
        lines += [
            f"{index})",
            *(f"  {shlex.join(['sedmeta', *command])}" for command in commands),
            "  ;;",
        ]
    write_text(path, "\n".join([*lines, "esac", ""]))
    log.info(f"Submit the {len(jobs)} unfinished runs with: sbatch {shlex.quote(str(path))}")


def _named_modules(job: Job, arguments: list[str]) -> list[str]:
    """The modules of the classes that the user's own options name, and so allow."""
    values = [
        *flattened(load_preset(job.preset)).values(),
        *(a.rpartition("=")[2] for a in _fit_arguments(job, arguments)),
    ]
    paths = (re.fullmatch(r"([A-Za-z_][\w.]*)\.[A-Z]\w*", str(value)) for value in values)
    return sorted({path[1] for path in paths if path and not path[1].startswith("sedmeta.")})


def _run_here(
    jobs: list[Job], arguments: list[str], at_once: int | None, wandb: str | None
) -> None:
    """Finished runs go through `fit` too, which checks their options and returns at once."""
    import torch

    count = torch.cuda.device_count()
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")[
        :count
    ] or [""]
    at_once = min(at_once or len(gpus), len(jobs))
    context = multiprocessing.get_context("spawn")
    slots = context.SimpleQueue()
    for slot in range(at_once):
        slots.put(
            (
                gpus[slot % len(gpus)],
                max(1, min(usable_cores(), torch.get_num_threads()) // at_once),
            )
        )
    failures, others = [], set(context.active_children())
    pool = ProcessPoolExecutor(at_once, context, _take_slot, (slots,))
    try:
        running = {pool.submit(_run_job, job, arguments, wandb): job for job in jobs}
        for done, future in enumerate(as_completed(running), 1):
            name = "/".join(running[future].folder.parts[-2:])
            failure = future.result()
            failures += [f"{name}: {failure}"] if failure else []
            log.info(f"[{done}/{len(jobs)}] {name} {'failed' if failure else 'is finished'}.")
    except BrokenProcessPool as error:
        raise SedmetaError(
            "A run was killed, perhaps for memory. The same command continues."
        ) from error
    except KeyboardInterrupt:
        for worker in set(context.active_children()) - others:  # each then saves its run
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    refuse_problems(
        failures, f"{len(failures)} of {len(jobs)} runs failed. Their logs lie beside them."
    )


def _take_slot(slots: Any) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"], threads = slots.get()
    with heavy_imports():
        import torch

        import sedmeta.runs.training  # noqa: F401

    torch.set_num_threads(threads)


def _run_job(job: Job, arguments: list[str], wandb: str | None) -> str | None:
    """What went wrong, if anything. Workers last for many runs, to import torch only once."""
    import torch

    from sedmeta.callbacks.wandb_logger import Wandb
    from sedmeta.runs.evaluation import evaluate
    from sedmeta.runs.training import fit

    with job.folder.with_suffix(".log").open("a") as file, contextlib.redirect_stderr(file):
        report_on_stderr()
        torch.compiler.reset()  # each run's shapes would count against one limit of recompilations
        try:
            logging_to = Wandb(wandb, job.folder.parent.name) if wandb else None
            fit(job.preset, job.folder, _fit_arguments(job, arguments), wandb=logging_to)
            for name, root in job.other_tests.items():
                if not (out := job.folder / "tests" / name).joinpath("metrics.json").exists():
                    evaluate(
                        job.folder,
                        {"data.root": root},
                        data=name,
                        out=out,
                        allow=_named_modules(job, arguments),
                    )
        except Preempted:
            os._exit(1)  # the pool would hand a worker that merely raised its next run
        except Exception as error:
            if not isinstance(error, SedmetaError):
                traceback.print_exc()
            return str(error) or repr(error)
    return None
