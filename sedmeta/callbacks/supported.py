"""What a Trainer may not have, with the way to the same end where there is one."""

from lightning import Trainer
from lightning.pytorch import callbacks
from lightning.pytorch.accelerators import CPUAccelerator, CUDAAccelerator, MPSAccelerator
from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy, SingleDeviceStrategy

from sedmeta.core.errors import SedmetaError, require
from sedmeta.ops.devices import choose_accelerator

Refusals = dict[type, str]
"""Callback classes, each with the reason that it is refused."""

_PRECISIONS = ("bf16-mixed", "32-true", "64-true")
_OWN_GRADIENT = "The methods compute their own gradient"
_REFUSED_CALLBACKS: Refusals = {
    callbacks.StochasticWeightAveraging: "its last epoch needs automatic optimisation. Use "
    "EMAWeightAveraging or WeightAveraging",
    callbacks.GradientAccumulationScheduler: "it needs automatic optimisation. Use the method's "
    "own option, --model.accumulate",
    callbacks.BatchSizeFinder: "the batch size is part of a method, and changes its results. Set "
    "--data.tasks, or --data.strong_batch and its kin",
    callbacks.ModelPruning: "it renames the weights that inner loops and teachers look up. Prune "
    "the trained model with torch.nn.utils.prune",
}


def refuse_callbacks(trainer: Trainer, refusals: Refusals) -> None:
    """Refuse the first of the Trainer's callbacks that is among `refusals`."""
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        for kind, reason in refusals.items():
            if isinstance(callback, kind):
                raise SedmetaError(f"{type(callback).__name__} is not supported here: {reason}.")


def require_supported(trainer: Trainer) -> None:
    """Refuse, by name, what would be ignored or would go wrong under any method."""
    require(
        trainer.precision in _PRECISIONS,
        f"The precision {trainer.precision} is not supported. Use bf16-mixed, 32 or 64.",
    )
    names = {CPUAccelerator: "cpu", CUDAAccelerator: "cuda", MPSAccelerator: "mps"}
    known = (name for kind, name in names.items() if isinstance(trainer.accelerator, kind))
    choose_accelerator(next(known, type(trainer.accelerator).__name__))
    _require_supported_strategy(trainer)
    require(
        not trainer.gradient_clip_val and trainer.gradient_clip_algorithm is None,
        f"{_OWN_GRADIENT}, so the Trainer's gradient_clip_val and gradient_clip_algorithm do not "
        "apply. The method's own option, --model.gradient_clip, bounds the gradient's norm.",
    )
    require(
        trainer.accumulate_grad_batches == 1,
        f"{_OWN_GRADIENT}, so the Trainer's accumulate_grad_batches does not apply. Use the "
        "method's own option, --model.accumulate.",
    )
    require(
        trainer.world_size == 1 or getattr(trainer, "_val_check_time_interval", None) is None,
        "A time as val_check_interval would run out on each rank at another step. Give steps.",
    )
    refuse_callbacks(trainer, _REFUSED_CALLBACKS)
    require(
        not any(getattr(own, "_train_time_interval", None) for own in trainer.checkpoint_callbacks),
        "Lightning ignores ModelCheckpoint's train_time_interval under manual optimisation. Use "
        "every_n_train_steps, --checkpoint_minutes, or sedmeta.callbacks.RunCheckpoints.",
    )


def _require_supported_strategy(trainer: Trainer) -> None:
    strategy = trainer.strategy
    if isinstance(strategy, SingleDeviceStrategy):
        return
    require(
        isinstance(strategy, DDPStrategy) and not isinstance(strategy, DeepSpeedStrategy),
        f"The strategy {type(strategy).__name__} is not supported: every rank needs all the "
        "weights. Use ddp.",
    )
    assert isinstance(strategy, DDPStrategy)
    require(
        strategy._start_method == "popen",
        "The strategies ddp_spawn, ddp_fork and ddp_notebook are not supported: the trained heads "
        "would stay behind in their processes. Use ddp, from a script or with `sedmeta fit`.",
    )
    require(
        strategy._layer_sync is None,
        "Leave out sync_batchnorm: outside MAML's episodes, batch norm spans all ranks already.",
    )
    require(
        strategy._ddp_comm_hook is None and strategy._model_averaging_period is None,
        f"{_OWN_GRADIENT}, so DDP's ddp_comm_hook and model_averaging_period do not apply.",
    )
