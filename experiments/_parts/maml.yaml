extends: _parts/few_shot_paper
model:
  class_path: sedmeta.methods.MAML
  init_args:
    backbone:
      class_path: sedmeta.backbones.FewShotCRNN
      init_args:
        whole_clip: false
    frontend:
      class_path: sedmeta.audio.LogMel
    pooling:
      class_path: sedmeta.backbones.LastStep
    weighting:
      class_path: sedmeta.algorithms.MeanWeighting
    inner_steps: 8
    inner_rate: 0.4
    label_smoothing: 0.0
    learning_rate: 0.001
