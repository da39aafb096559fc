description: best/mmt_cpu with a wider network, a larger batch and more steps, for a GPU (not tuned)
extends: best/mmt_cpu
model:
  backbone:
    widths: [32, 64, 128, 256]
    width: 192
    dilations: [1, 2, 4, 8, 1, 2]
  learning_rate: 0.002
  ema_decay: 0.998
data:
  strong_batch: 24
  weak_batch: 16
  unlabelled_batch: 32
trainer:
  max_steps: 15000
