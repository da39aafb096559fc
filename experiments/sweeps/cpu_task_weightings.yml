description: The mean, MGDA, and MGDA that favours hard tasks, at a budget for a CPU
seeds: [0, 1, 2]
options:
  preset: maml_gb/esc50
  model.inner_steps: 3
  data.augment_support: none
  model.frontend.mels: 64
  data.tasks: 4
  data.steps_per_epoch: 150
  data.validation_tasks: 100
  data.test_tasks: 500
  trainer.max_steps: 300
variants:
  mean: {model.weighting: sedmeta.algorithms.MeanWeighting}
  MGDA: {}
  MGDA by loss and norm: {model.weighting.divide_by: loss_and_norm}
