description: MAML-GB with label smoothing from 0.05 to 0.3
seeds: [0, 1, 2]
options:
  preset: maml_gb/esc50
grid:
  model.label_smoothing: [0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
