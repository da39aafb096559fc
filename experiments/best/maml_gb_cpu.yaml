description: MAML-GB from a backbone that is first trained as a classifier, on ESC-50 and a CPU
extends: maml_gb/esc50
stages:
  classifier:
    model:
      class_path: sedmeta.methods.SimpleShot
      init_args:
        width: null
        dropout: 0.2
        cosine_scale: 16.0
        class_shifts: [-8, 8]
        mixup: 0.4
        mix_as_sound: true
        learning_rate: 0.003
        weight_decay: 0.05
    data:
      tasks: 5
      queries: 1
      crop: 0.5
      stretch: 0.2
      band_shift: 1
      steps_per_epoch: 3600
    trainer:
      max_steps: 3600
model:
  backbone:
    class_path: sedmeta.backbones.DeepCNN
    init_args:
      widths: [24, 48, 96, 192]
      taps: 3
  frontend:
    mels: 64
    floor_db: -50.0
  pooling:
    class_path: sedmeta.backbones.MeanMaxPooling
  head: cosine
  batch_norm: stored
  whiten: true
  adapted_parts: [head]
  inner_steps: 5
  inner_rate: 1.0
  dropout: 0.0
  learning_rate: 0.0002
data:
  tasks: 4
  filter_db: 6.0
  augment_support: none
  steps_per_epoch: 50
  validation_tasks: 2000
trainer:
  max_steps: 100
