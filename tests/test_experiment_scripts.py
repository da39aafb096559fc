import subprocess
import sys

import pytest

from sedmeta.config.presets import EXPERIMENTS


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("script", "options", "layout"),
    [("make_standin.py", ["--scale=0.03"], "desed"), ("make_quiet_events.py", [], "dcase_task5")],
)
def test_a_script_writes_a_corpus_in_its_layout(
    sedmeta, real_data, tmp_path, script, options, layout
):
    subprocess.check_call(
        [sys.executable, EXPERIMENTS / script, real_data / "esc50", tmp_path / "out", *options]
    )
    outcome = sedmeta("check", tmp_path / "out")
    assert (outcome.status, outcome.out.split()[1]) == (0, layout)
