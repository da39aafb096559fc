"""`max_time` for runs that resume."""

from typing import Any

from lightning.pytorch.callbacks import Timer


class TimerPerStart(Timer):
    """Lightning's own counts the earlier starts too, so the same command could never go on."""

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Forget them."""
