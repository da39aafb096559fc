"""`sedmeta demo`: a whole run on generated sounds."""

import logging
from pathlib import Path

from sedmeta.audio.toy_sounds import write_class_folders
from sedmeta.contracts.errors import require
from sedmeta.runs.training import fit

log = logging.getLogger(__name__)


def demo(out: str | Path) -> dict[str, dict[str, float]]:
    """Generate sounds in the new folder `out`, train on them, and return the test metrics."""
    out = Path(out)
    require(
        not out.exists() or (out.is_dir() and not any(out.iterdir())),
        f"{out} is not empty. Choose another --out.",
    )
    log.info("MAML-GB learns to tell five new kinds of sound apart from one example of each.")
    write_class_folders(out / "clips")
    options = {"data.root": out / "clips", "data.cache": out / "cache"}
    return {"maml_gb": fit("maml_gb/demo", out / "maml_gb", options)}
