description: Meta Mean Teacher with a small CRNN, in minutes on a CPU
extends: mmt/crnn
model:
  backbone:
    widths: [16, 32, 64, 64]
    pools: [[2, 4], [1, 2], [1, 2], [1, 4]]
    hidden: 64
    layers: 1
    dropout: 0.125
  frontend:
    hop: 512
    mels: 64
    standardise_waveform: true
    scaling: global
  learning_rate: 0.003
  rate_cuts: [2400]
  # In so short a run, a teacher that remembers 1,000 steps holds the student back.
  ema_decay: 0.99
  dropout: 0.25
data:
  strong_batch: 6
  weak_batch: 4
  unlabelled_batch: 6
  steps_per_epoch: 500
trainer:
  max_steps: 3000
