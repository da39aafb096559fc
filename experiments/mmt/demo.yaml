description: A tiny Meta Mean Teacher for the demo's generated recordings
extends: [mmt/crnn_cpu, data_modules/recordings]
model:
  backbone:
    widths: [8, 16, 32]
    pools: [[2, 2], [1, 4], [1, 4]]
    hidden: 16
  frontend:
    window: 1024
    mels: 32
  optimizer: adam
  learning_rate: 0.01
  rate_cuts: [240]
  dropout: 0.1
data:
  seconds: 3.0
  steps_per_epoch: 100
trainer:
  max_steps: 300
