from tests.quick import SMALL_MAML
from tests.runs.wandb_files import offline_runs


def test_wandb_gets_config_losses_task_weights_and_metrics(sedmeta, class_folders, tmp_path):
    command = ["fit", "maml_gb/demo", "--out", tmp_path, "--data.root", class_folders, *SMALL_MAML]
    results = sedmeta(*command, "--wandb", "birds").json
    [logged] = offline_runs(tmp_path)
    assert logged.run.project == "birds"
    assert logged.config["model.inner_steps"] == 1
    latest = {name: value for row in logged.rows for name, value in row.items()}
    assert {"train/loss", "task_weight/2", "val/acc"} <= set(latest)
    assert latest["test/acc"] == results["acc"]
