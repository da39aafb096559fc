description: The mean, MGDA, and MGDA on normalised gradients
seeds: [0, 1, 2]
options:
  preset: maml_gb/esc50
  data.augment_support: none
variants:
  mean: {model.weighting: sedmeta.algorithms.MeanWeighting}
  MGDA: {}
  MGDA by loss: {model.weighting.divide_by: loss}
  MGDA by loss and norm: {model.weighting.divide_by: loss_and_norm}
