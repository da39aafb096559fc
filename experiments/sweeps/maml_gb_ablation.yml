description: MAML-GB without smoothing, augmentation or MGDA
seeds: [0, 1, 2]
options:
  preset: maml_gb/esc50
variants:
  MAML-GB: {}
  without smoothing: {model.label_smoothing: 0.0}
  without augmentation: {data.augment_support: none}
  without MGDA: {model.weighting: sedmeta.algorithms.MeanWeighting}
