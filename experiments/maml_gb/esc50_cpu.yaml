description: MAML-GB on ESC-50, hearing the whole clip, in minutes on a CPU
extends: maml_gb/esc50
model:
  backbone:
    whole_clip: true
  pooling:
    class_path: sedmeta.backbones.MeanMaxPooling
  inner_steps: 3
data:
  tasks: 4
  separate_sources: true
  augment_support: none
  steps_per_epoch: 600
  validation_tasks: 300
  test_tasks: 2000
trainer:
  max_steps: 2400
