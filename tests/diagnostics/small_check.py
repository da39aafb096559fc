"""`python -m tests.emulated_cuda`, with networks that the device check gets through quickly."""

from sedmeta.cli import main
from tests.emulated_cuda.process import run_and_exit

SMALL = {
    "MAML": {"model.backbone.width": 4, "model.backbone.blocks": 2, "model.inner_steps": 1},
    "MetaMeanTeacher": {
        "model.backbone.widths": [2],
        "model.backbone.pools": [[16, 16]],
        "model.backbone.hidden": 2,
        "model.backbone.layers": 1,
    },
}


def shrink_the_networks():
    from sedmeta.diagnostics import device_steps

    full_size = device_steps.Setup

    def small(config, options):
        method = config["model"]["class_path"].rpartition(".")[2]
        return full_size(config, options | SMALL[method] | {"model.frontend.mels": 16})

    device_steps.Setup = small


if __name__ == "__main__":
    run_and_exit(lambda: shrink_the_networks() or main())
