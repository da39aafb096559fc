description: A detector for your own recordings that needs no weak labels, in minutes on a CPU
extends: [_parts/dilated_cnn, _parts/self_training, data_modules/recordings]
model:
  ema_decay: 0.99
data:
  strong_batch: 8
  weak_batch: 4
  unlabelled_batch: 8
  steps_per_epoch: 1500
trainer:
  max_steps: 1500
