"""Lightning's options, callbacks and loggers under `sedmeta fit`: each works, or is refused."""

import inspect
import json
import os
import random
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from lightning import Trainer
from lightning.pytorch import callbacks

import sedmeta as package
from sedmeta.methods import MAML
from sedmeta.runs.folder import read_history
from tests import quick
from tests.callbacks.wandb_files import offline_runs


def last(run="run"):
    return torch.load(Path(run, "checkpoints", "last.ckpt"), weights_only=True)


def logged(name, run="run"):
    return {
        step: row[name]
        for step, row in read_history(Path(run, "metrics.csv")).items()
        if name in row
    }


def callback(name, **arguments):
    spec = {"class_path": f"lightning.pytorch.callbacks.{name}", "init_args": arguments}
    return f"--trainer.callbacks={json.dumps([spec])}"


REFUSED = {
    "accelerator": ("tpu", "tpu is not supported"),
    "strategy": ("ddp_spawn", "ddp_spawn"),
    "num_nodes": (2, "num_nodes"),
    "precision": ("bf16-true", "bf16-true"),
    "limit_train_batches": (0, "limit_train_batches"),
    "limit_predict_batches": (1, "limit_predict_batches"),
    "val_check_interval": (50, "val_check_interval"),
    "enable_checkpointing": (False, "enable_checkpointing"),
    "accumulate_grad_batches": (2, "--model.accumulate"),
    "gradient_clip_val": (1, "--model.gradient_clip"),
    "gradient_clip_algorithm": ("value", "gradient_clip_algorithm"),
    "barebones": (True, "barebones"),
    "model_registry": ("lab/model", "model_registry"),
    "max_time": ("soon", "max_time|not a valid duration"),
    "profiler": ("quick", "profiler"),
    "devices": (0, "devices"),
}
# These change how Lightning runs, and must leave the result as it is.
HARMLESS = {
    "min_steps": 2,
    "min_epochs": 1,
    "num_sanity_val_steps": 2,
    "enable_progress_bar": False,
    "enable_model_summary": True,
    "benchmark": False,
    "deterministic": False,
    "inference_mode": False,
    "use_distributed_sampler": False,
    "profiler": "simple",
    "detect_anomaly": True,
    "reload_dataloaders_every_n_epochs": 1,
    "default_root_dir": "elsewhere",
    "enable_autolog_hparams": False,
    "log_every_n_steps": 0,
    "plugins": ["lightning.pytorch.plugins.environments.LightningEnvironment"],
    "sync_batchnorm": True,
    "max_time": "00:01:00:00",
}
TESTED_BELOW = {"logger", "callbacks", "fast_dev_run", "max_epochs", "max_steps", "overfit_batches"}
TESTED_BELOW |= {"limit_val_batches", "limit_test_batches", "check_val_every_n_epoch"}


def test_no_argument_of_the_trainer_goes_untried():
    assert set(inspect.signature(Trainer).parameters) == {*REFUSED, *HARMLESS, *TESTED_BELOW}


@pytest.mark.parametrize("name", REFUSED)
def test_an_option_that_cannot_work_is_refused_by_name(few_shot, name):
    value, message = REFUSED[name]
    refusal = few_shot(f"--trainer.{name}={value}").refusal
    assert any(part in refusal for part in message.split("|")), refusal
    assert not Path("run/checkpoints").exists()


def test_the_other_options_leave_the_result_alone_and_stdout_to_the_figures(few_shot):
    options = [
        f"--trainer.{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in HARMLESS.items()
    ]
    assert few_shot(*options).json == few_shot(out="plain").json
    torch.testing.assert_close(last()["state_dict"], last("plain")["state_dict"], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        (["--trainer.check_val_every_n_epoch=2"], [4]),
        (["--trainer.val_check_interval=1"], [1, 2, 3, 4, 5]),
        (["--trainer.val_check_interval=3", "--trainer.check_val_every_n_epoch=null"], [3, 5]),
        (["--trainer.limit_val_batches=0"], []),
        (["--trainer.overfit_batches=1"], [1, 2, 3, 4, 5]),
        (["--model.accumulate=3"], [2, 4, 5]),
    ],
)
def test_when_validation_happens(few_shot, options, steps):
    assert few_shot("--trainer.max_steps=5", *options).json
    assert (list(logged("val/acc")), last()["global_step"]) == (steps, 5)


def test_max_epochs_replaces_the_presets_max_steps(class_folders, tmp_path):
    options = [own for own in quick.SMALL_MAML if "max_steps" not in own]
    (tmp_path / "short.yaml").write_text("extends: maml_gb/demo\ntrainer:\n  max_steps: 1\n")
    (tmp_path / "both.yaml").write_text("extends: short.yaml\ntrainer:\n  max_epochs: 2\n")
    for name, more in {"both": [], "short": ["--trainer.max_epochs=2"]}.items():
        package.fit(
            tmp_path / f"{name}.yaml",
            tmp_path / name,
            [*options, *more, f"--data.root={class_folders}"],
        )
        assert last(tmp_path / name)["global_step"] == 4


def test_a_run_that_max_time_stopped_goes_on_and_is_finished_only_at_its_end(few_shot):
    long = "--trainer.max_steps=6", "--data.steps_per_epoch=6"
    for step in (1, 2):
        outcome = few_shot(*long, '--trainer.max_time={"microseconds": 1}')
        assert outcome.json and f"max_time stopped the run at step {step} of 6" in outcome.err
        assert not Path("run/metrics.json").exists()
    assert few_shot(*long).json == json.loads(Path("run/metrics.json").read_text())
    few_shot(*long, out="whole")
    torch.testing.assert_close(last()["state_dict"], last("whole")["state_dict"], rtol=0, atol=0)


def test_no_test_gives_no_figures(sedmeta, few_shot):
    assert few_shot("--trainer.limit_test_batches=0").json == {}
    assert not Path("run/metrics.json").exists()
    assert "nothing is tested" in sedmeta("test", "run", "--trainer.limit_test_batches=0").refusal
    assert "trainer.max_steps" in sedmeta("test", "run", "--trainer.max_steps=9").refusal


def test_fast_dev_run_leaves_no_run(few_shot):
    assert few_shot("--trainer.fast_dev_run=true").json
    assert not list(Path().iterdir())


WORKING = {
    "BackboneFinetuning": (
        {"unfreeze_backbone_at_epoch": 1},
        lambda: logged("train/learning_rate/1"),
    ),
    "DeviceStatsMonitor": ({"cpu_stats": False}, lambda: True),
    "EMAWeightAveraging": ({"decay": 0.5}, lambda: "averaging_state" in last()),
    "WeightAveraging": ({}, lambda: "averaging_state" in last()),
    "EarlyStopping": (
        {"monitor": "val/acc", "mode": "max", "stopping_threshold": -1},
        lambda: last()["global_step"] == 2 and Path("run/metrics.json").exists(),
    ),
    "LearningRateMonitor": ({}, lambda: logged("lr-AdamW")),
    "ModelCheckpoint": (
        {"save_last": True},
        lambda: Path("run/more_checkpoints/last.ckpt").exists(),
    ),
    "ModelSummary": ({}, lambda: True),
    "RichModelSummary": ({}, lambda: True),
    "RichProgressBar": ({}, lambda: True),
    "TQDMProgressBar": ({}, lambda: True),
    "SpikeDetection": ({}, lambda: True),
    "ThroughputMonitor": ({"batch_size_fn": "builtins.len"}, lambda: True),
}
REFUSED_CALLBACKS = {
    "BatchSizeFinder": {},
    "GradientAccumulationScheduler": {"scheduling": {1: 2}},
    "LearningRateFinder": {},
    "ModelPruning": {"pruning_fn": "l1_unstructured"},
    "OnExceptionCheckpoint": {"dirpath": "."},
    "StochasticWeightAveraging": {"swa_lrs": 0.1},
    "Timer": {"duration": "00:01:00:00"},
}


def test_no_built_in_callback_goes_untried():
    bases = {"BaseFinetuning", "BasePredictionWriter", "Callback", "Checkpoint", "ProgressBar"}
    assert set(callbacks.__all__) == {*WORKING, *REFUSED_CALLBACKS, *bases, "LambdaCallback"}


@pytest.mark.parametrize("name", WORKING)
def test_a_built_in_callback_works(few_shot, name):
    arguments, has_worked = WORKING[name]
    assert few_shot(callback(name, **arguments), "--trainer.log_every_n_steps=1").json
    assert has_worked()
    assert [path.name for path in Path().iterdir()] == ["run"]


@pytest.mark.parametrize("name", REFUSED_CALLBACKS)
def test_a_built_in_callback_is_refused_by_name(few_shot, name):
    assert name in few_shot(callback(name, **REFUSED_CALLBACKS[name])).refusal


def test_lightnings_own_refusals_are_messages(few_shot):
    assert "val_loss" in few_shot(callback("EarlyStopping", monitor="val_loss")).refusal
    assert "mlflow" in few_shot("--trainer.logger=MLFlowLogger", out="other").refusal


def test_tensorboard_gets_the_figures_beside_the_history(few_shot):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    few_shot("--trainer.logger=true", "--data.shots=9").refusal  # noqa: B018
    results = few_shot("--trainer.logger=true").json
    events = EventAccumulator(str(max(Path("run/lightning_logs").iterdir()))).Reload()
    assert events.Scalars("test/acc")[0].value == pytest.approx(results["acc"])
    assert [e.step for e in events.Scalars("train/loss")] == list(logged("train/loss")) == [1, 3]
    assert "task_weight" in events.Tags()["histograms"]


def test_named_loggers_work(few_shot):
    named = [
        {"class_path": name, "init_args": {"save_dir": str(Path("run").absolute())}}
        for name in ("CSVLogger", "WandbLogger")
    ]
    results = few_shot(f"--trainer.logger={json.dumps(named)}").json
    assert "val/acc" in next(Path("run/lightning_logs").glob("*/metrics.csv")).read_text()
    [run] = offline_runs(Path("run"))
    assert (run.rows[-1]["test/acc"], run.config["model.inner_steps"]) == (results["acc"], 1)


def test_logger_false_writes_no_history(sedmeta, few_shot):
    assert few_shot("--trainer.logger=false").json
    assert not Path("run/metrics.csv").exists()
    assert sedmeta("report", "run").status == 0


@pytest.mark.parametrize(
    ("options", "rates"),
    [
        (["--model.optimizer=SGD", "--model.optimizer.momentum=0.5"], [0.003]),
        (
            [
                "--model.optimizer=torch.optim.SGD",
                "--model.optimizer.momentum=0.5",
                "--model.optimizer.lr=0.001",
            ],
            [0.001],
        ),
        (
            [
                "--model.optimizer={class_path: SGD, init_args: {momentum: 0.5, lr: 0.1}}",
                "--model.part_rates.backbone=0.2",
            ],
            [0.1, 0.2],
        ),
    ],
)
def test_an_optimiser_and_scheduler_by_class_path(sedmeta, few_shot, options, rates):
    schedule = (
        "--model.scheduler=torch.optim.lr_scheduler.ExponentialLR",
        "--model.scheduler.gamma=0.5",
    )
    results = few_shot(*options, *schedule).json
    groups = last()["optimizer_states"][0]["param_groups"]
    assert [(group["lr"], group["momentum"]) for group in groups] == [(r / 8, 0.5) for r in rates]
    assert sedmeta("fit", "run/config.yaml", "--out", "again").json == results
    assert package.load_model("run").optimization.optimizer.keywords["momentum"] == 0.5
    assert (
        "momentum was 0.5" in few_shot(*options, *schedule, "--model.optimizer.momentum=0").refusal
    )


def test_a_detectors_named_optimiser_gives_way_to_a_class(detector):
    assert detector(
        "--model.optimizer=torch.optim.AdamW", "--model.optimizer.weight_decay=0.25"
    ).json
    assert last()["optimizer_states"][0]["param_groups"][0]["weight_decay"] == 0.25


def test_the_monitor_picks_the_best_checkpoint(few_shot):
    every_step = "--trainer.max_steps=6", "--data.steps_per_epoch=1", "--model.monitor=map"
    for mode, pick in {"max": max, "min": min}.items():
        few_shot(*every_step, f"--model.monitor_mode={mode}", out=mode)
        values = logged("val/map", mode)
        assert len(set(values.values())) > 1
        assert torch.load(f"{mode}/checkpoints/best.ckpt")["global_step"] == pick(
            values, key=values.get
        )
    assert "Did you mean val/map?" in few_shot("--model.monitor=maps").refusal


class Renamed(MAML):
    pass


def test_a_subclass_named_as_the_model_keeps_the_presets_arguments(
    sedmeta, class_folders, tmp_path
):
    (tmp_path / "mine.yaml").write_text(f"extends: maml_gb/demo\nmodel: {__name__}.Renamed\n")
    commands = (
        ["maml_gb/demo"],
        ["maml_gb/demo", f"--model={__name__}.Renamed"],
        [tmp_path / "mine.yaml"],
    )
    plain, *own = (
        yaml.safe_load(sedmeta("fit", *words, "--print_config").out)["model"] for words in commands
    )
    assert own == [plain | {"class_path": f"{__name__}.Renamed"}] * 2


def test_fit_gives_the_callers_generators_back(class_folders, tmp_path):
    random.seed(1)
    before = random.getstate(), torch.get_rng_state().tolist(), os.environ["PL_GLOBAL_SEED"]
    options = [*quick.SMALL_MAML, f"--data.root={class_folders}", "--seed_everything=9"]
    package.fit("maml_gb/demo", tmp_path, options)
    assert (
        random.getstate(),
        torch.get_rng_state().tolist(),
        os.environ["PL_GLOBAL_SEED"],
    ) == before


@pytest.mark.parametrize("seed", [-1, 2**32])
def test_a_seed_out_of_range_is_refused(few_shot, seed):
    assert "seed_everything must lie" in few_shot(f"--seed_everything={seed}").refusal


def test_another_jobs_hpc_checkpoint_is_not_loaded(sedmeta, few_shot, monkeypatch):
    expected = few_shot(out="plain").json
    few_shot("--seed_everything=5", out="other")
    shutil.copy("other/checkpoints/last.ckpt", "hpc_ckpt_1.ckpt")
    for name, value in {
        "JOB_ID": 7,
        "JOB_NAME": "fit",
        "NTASKS": 1,
        "PROCID": 0,
        "LOCALID": 0,
    }.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert few_shot().json == sedmeta("test", "run").json == expected
    assert "hpc_ckpt_1.ckpt" in few_shot("--trainer.default_root_dir=.", out="here").refusal


def test_lightnings_monitors_count_optimiser_steps(few_shot):
    few_shot(
        callback("LearningRateMonitor"), "--model.accumulate=4", "--trainer.log_every_n_steps=1"
    )
    assert max(logged("lr-AdamW")) <= 3
