description: Self-training with mixing, pseudo-labels, FilterAugment and boxes, in minutes on a CPU
extends: [_parts/dilated_cnn, _parts/self_training]
model:
  self_training:
    weight: 2.0
  ema_decay: 0.995
data:
  strong_batch: 6
  weak_batch: 4
  unlabelled_batch: 8
  steps_per_epoch: 1500
trainer:
  max_steps: 3000
