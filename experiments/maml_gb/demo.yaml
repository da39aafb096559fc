description: A small MAML-GB for the demo's generated clips
extends: maml_gb/folders
model:
  backbone:
    width: 32
    blocks: 3
  frontend:
    mels: 64
    window: 512
    hop: 256
  learning_rate: 0.003
data:
  steps_per_epoch: 150
  validation_tasks: 100
  test_tasks: 500
trainer:
  max_steps: 300
