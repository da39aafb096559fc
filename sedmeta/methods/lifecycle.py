"""What must happen around every Trainer call, whatever hooks a subclass overrides."""

from contextlib import ExitStack
from typing import Any

from lightning import Callback, Trainer

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta.core.errors import require
from sedmeta.ops.cpu.launch import cpu_kernels


class MethodLifecycle(Callback):
    """Comes first, as other callbacks copy or freeze the model before its own `setup` runs."""

    def __init__(self) -> None:
        self.held = ExitStack()

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        """Size the method to its data."""
        self.held.enter_context(reusing_freed_memory())
        self.held.enter_context(cpu_kernels(pl_module.fast_paths.enabled))
        pl_module.meet_data(stage)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, *_: Any) -> None:
        """Stop at a NaN. The learning-rate finder, which expects those, runs without callbacks."""
        if outputs and pl_module.report_is_due:
            require(
                outputs["loss"].isfinite(),
                f"The loss is {float(outputs['loss'])} at step {trainer.global_step}, so training "
                "stopped. The last checkpoint is untouched. Try lower learning rates, or "
                "--trainer.precision 32.",
            )

    def teardown(self, trainer: Trainer, pl_module: Any, stage: object) -> None:
        """Give back the memory that the steps held."""
        pl_module.forget_step()
        self.held.close()

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        """As `teardown`."""
        self.teardown(trainer, pl_module, None)
