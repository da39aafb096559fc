description: Our strongest recipe from scratch on ESC-50, hearing the whole clip
extends: [simpleshot/esc50]
model:
  backbone:
    class_path: sedmeta.backbones.DeepCNN
    init_args:
      widths: [48, 96, 192, 384]
      taps: 3
  frontend:
    floor_db: -50.0
  pooling:
    class_path: sedmeta.backbones.MeanMaxPooling
  width: null
  dropout: 0.2
  learning_rate: 0.003
  weight_decay: 0.05
  cosine_scale: 16.0
data:
  tasks: 12
  time_shift: true
  filter_db: 6.0
  steps_per_epoch: 500
  validation_tasks: 2000
trainer:
  max_steps: 6000
