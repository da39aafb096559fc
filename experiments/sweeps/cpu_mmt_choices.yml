description: What the MMT paper leaves open, at a budget for a CPU
seeds: [0]
options:
  preset: mmt/crnn_cpu
  trainer.max_steps: 1000
  model.rate_cuts: [850]
  data.steps_per_epoch: 250
variants:
  as preset: {}
  literal: {model.joint_pass: false, model.strong_weight: 0.5, model.weak_weight: 0.5}
  whole weights: {model.joint_pass: false}
  inner rate 0.03: {model.inner_rate: 0.03}
