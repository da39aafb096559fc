"""Options that shrink a preset to a moment's work."""

FEW_SHOT = [
    *("--trainer.max_steps=3", "--data.steps_per_epoch=2", "--data.seconds=0.5"),
    *("--data.tasks=3", "--data.validation_tasks=4", "--data.test_tasks=7"),
]
FIRST_STAGE = "--stages.classifier.trainer.max_steps=2"
SMALL_MAML = [*FEW_SHOT, "--model.frontend.mels=24", "--model.inner_steps=1"]
DETECTION = [
    *("--trainer.max_steps=3", "--data.steps_per_epoch=2", "--data.seconds=1"),
    *("--data.strong_batch=4", "--data.weak_batch=3", "--data.unlabelled_batch=5"),
]


def shorten_find(monkeypatch):
    """The generated calls are easy, so a tenth of the usual learning is enough."""
    monkeypatch.setattr("sedmeta.inference.find.learning.ROUNDS", ((45, 1e-2), (20, 4e-3)))
    monkeypatch.setattr("sedmeta.inference.find.learning._WEATHER_SCENES", 20)
    monkeypatch.setattr("sedmeta.inference.find.scenes.SCENES", 80)
