description: The six few-shot methods on ESC-50 and UrbanSound8K, at a budget for a CPU
seeds: [0, 1, 2]
options:
  model.frontend.mels: 64
  data.tasks: 4
  data.steps_per_epoch: 250
  data.validation_tasks: 100
  data.test_tasks: 500
  trainer.max_steps: 500
variants:
  MAML: {preset: maml/esc50, model.inner_steps: 3}
  # With MAML's rates: at its own it learns too slowly for this budget.
  Meta-Curvature:
    preset: meta_curvature/esc50
    model.inner_steps: 3
    model.inner_rate: 0.4
    model.learning_rate: 0.001
  ProtoNet: {preset: protonet/esc50}
  SimpleShot: {preset: simpleshot/esc50}
  Meta-Baseline: {preset: meta_baseline/esc50}
  MAML-GB: {preset: maml_gb/esc50, model.inner_steps: 3}
also_test:
  urbansound8k: esc50
