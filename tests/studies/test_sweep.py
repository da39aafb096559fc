import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sedmeta.studies.reports.tables import as_latex, as_markdown
from sedmeta.studies.sweep_plan import sweep_names
from tests import quick

NAME = "=1+1 <b>$a_$</b> | it's"


def with_short_axes(name, folder):
    """A copy of the sweep, in which a long axis of numbers keeps its middle and its ends."""
    spec = yaml.safe_load(sweep_names()[name].read_text())
    for option, values in spec.get("grid", {}).items():
        if all(isinstance(value, int | float) for value in values) and len(values) > 3:
            spec["grid"][option] = [values[0], values[len(values) // 2], values[-1]]
    (folder / f"{name}.yml").write_text(yaml.safe_dump(spec, sort_keys=False))
    return folder / f"{name}.yml"


@pytest.mark.parametrize("name", sweep_names())
def test_every_sweep_runs_and_reports(sedmeta, corpus, name, tmp_path, forked_workers):
    detects = any(word in name for word in ("detection", "synthetic", "mmt", "desed"))
    layouts = ["desed"] if detects else ["esc50", "nsynth", "dcase_task5", "urbansound8k"]
    options = [
        *(quick.DETECTION if detects else quick.FEW_SHOT),
        "--trainer.max_steps=1",
        "--model.frontend.mels=16",
        *[quick.FIRST_STAGE] * name.startswith("cpu_best_few_shot"),
    ]
    roots = [f"--root={layout}={corpus(layout)}" for layout in layouts]
    sweep = with_short_axes(name, tmp_path) if name in ("shots", "ways") else name
    outcome = sedmeta("sweep", sweep, "--out", tmp_path / name, "--seeds", 0, *roots, *options)
    assert outcome.status == 0, outcome.err
    assert sedmeta("report", tmp_path / name, "--out", tmp_path / "report").status == 0
    report = (tmp_path / "report/report.md").read_text()
    corpora = {"few_shot_methods": 4, "cpu_few_shot_methods": 2, "cpu_best_few_shot": 2}
    assert report.count("\n## ") == corpora.get(name, 1)
    rows = sum(
        line.startswith("| ") and not line.startswith("| system") for line in report.splitlines()
    )
    assert rows == len(list(tmp_path.rglob("metrics.json"))) > 2
    assert ("paper's" in report) == name.endswith(("_methods", "_share", "_ablation", "_desed"))


@pytest.fixture
def own_sweep(tmp_path, class_folders):
    spec = {
        "seeds": [0, 1, 2],
        "options": {"preset": "maml_gb/demo"},
        "variants": {"plain": {}, NAME: {"model.inner_rate": 0.1}},
    }
    (tmp_path / "mine.yml").write_text(yaml.safe_dump(spec, sort_keys=False))
    return [
        "sweep",
        tmp_path / "mine.yml",
        "--out",
        tmp_path / "out",
        "--data.root",
        class_folders,
        *quick.SMALL_MAML,
    ]


def test_a_slurm_array_and_a_local_sweep_share_the_work_and_the_report_pairs_seeds(
    sedmeta, own_sweep, tmp_path, forked_workers
):
    out = tmp_path / "out"
    sedmeta(*own_sweep, "--slurm")
    environment = {
        "SLURM_ARRAY_TASK_ID": "4",
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    subprocess.check_call(["bash", out / "array.sbatch"], env=os.environ | environment)
    [finished] = out.rglob("metrics.json")
    written = finished.stat().st_mtime_ns
    sedmeta(*own_sweep, "--slurm")
    assert "--array=0-4" in (out / "array.sbatch").read_text()
    assert sedmeta(*own_sweep, "--jobs", 2).status == 0
    assert finished.stat().st_mtime_ns == written

    page = Path(sedmeta("report", out, "--out", tmp_path / "report").out.strip()).read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert page.count("<img") == page.count('src="data:image/png') == 2
    with next((tmp_path / "report/tables").glob("*.csv")).open() as table:
        row = list(csv.DictReader(table))[3]
    ours, plain = (
        [json.loads(p.read_text())["acc"] for p in sorted(f.glob("*/metrics.json"))]
        for f in (finished.parents[1], out / "plain")
    )
    differences = [a - b for a, b in zip(ours, plain, strict=True)]
    mean = sum(differences) / 3
    interval = 4.302653 * (sum((d - mean) ** 2 for d in differences) / 6) ** 0.5
    assert (row["system"], row["seeds"]) == (f"'{NAME}", "3")
    assert (float(row["difference"]), float(row["difference_ci95"])) == pytest.approx(
        (mean, interval), abs=1e-6
    )


def test_failed_runs_are_named_and_the_rest_are_made(sedmeta, own_sweep, tmp_path, forked_workers):
    own_sweep[1].write_text("options: {preset: maml_gb/demo}\ngrid: {data.shots: [9, 1]}")
    assert "shots=9/seed0: Every class needs" in sedmeta(*own_sweep).refusal
    assert (tmp_path / "out/shots=1/seed0/metrics.json").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gird: {}", "Did you mean grid?"),
        ("grid: [1]", "name: value"),
        ("seeds: 1", "names no preset"),
        ("seeds: [", "not valid YAML"),
        ("seeds: [true]", "whole numbers"),
        ("seeds: []", "whole numbers"),
        ("variants: {a: 3}", "the variant a must hold"),
        ("grid: {data.shots: []}", "no values for data.shots"),
        ("grid: {seed_everything: [1, 2]}", "under `seeds`"),
        (f"grid: {{a: &a {[*range(101)]}, b: *a}}", "over 10000 runs"),
        ("options: {preset: maml_gb/demo, trainer.devices: 2}", "has one device"),
        ("options: {preset: maml_gb/demo}\nalso_test: {esc50: folder}", "on which no run trains"),
    ],
)
def test_a_fault_in_a_sweep_file_is_named(sedmeta, own_sweep, text, message):
    own_sweep[1].write_text(text)
    assert message in sedmeta(*own_sweep).refusal


def test_what_a_sweep_leaves_unused_is_mentioned(sedmeta, own_sweep):
    extra = ["--root=esc5=here", "--seed_everything=4", "--model.inner_rate", 0.2]
    said = sedmeta(*own_sweep, "--slurm", *extra).err
    assert "no use for the --root of esc5" in said
    assert "win over the command line's for seed_everything" in said
    assert "wins over the variants for model.inner_rate" in said


def test_names_stay_text_in_markdown_and_latex():
    rows = [["system"], [NAME]]
    assert r"=1+1 \<b\>$a\_$\</b\> \| it's" in as_markdown(rows)
    assert r"\textless{}b\textgreater{}\$a\_\$" in as_latex(rows)
