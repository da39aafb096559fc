description: The four detection methods with a small CRNN, at a budget for a CPU
seeds: [0, 1, 2]
options:
  preset: mmt/crnn_cpu
  trainer.max_steps: 1000
  model.rate_cuts: [850]
  data.steps_per_epoch: 250
variants:
  Mean Teacher: {model.meta: false}
  supervised: {model.meta: false, model.consistency: false}
  Meta: {model.consistency: false}
  MMT: {}
