extends: _parts/few_shot_paper
model:
  class_path: sedmeta.methods.MAML
  init_args:
    weighting:
      class_path: sedmeta.algorithms.MeanWeighting
    inner_steps: 8
    inner_rate: 0.4
    label_smoothing: 0.0
