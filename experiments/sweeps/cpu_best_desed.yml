description: The parts of best/desed on a small CRNN, at a budget for a CPU
seeds: [0]
options:
  preset: mmt/crnn_cpu
  model.meta: false
  trainer.max_steps: 1000
  model.rate_cuts: [850]
  data.steps_per_epoch: 250
variants:
  Mean Teacher: {}
  with boxes: {model.boxes: true}
  with all of best/desed:
    model.boxes: true
    model.backbone.kernels: 4
    data.filter_db: 6.0
    data.time_shift: 1.4
    model.strong_clip_weight: 0.5
    model.weak_weight: 0.5
