description: Meta Mean Teacher with a wider Conformer and a batch for eight GPUs (not tuned)
extends: mmt/conformer
model:
  backbone:
    width: 256
    hidden: 1024
    blocks: 6
  rate_cuts: [2500, 5000]
data:
  strong_batch: 256
  weak_batch: 256
  unlabelled_batch: 512
  steps_per_epoch: 250
trainer:
  devices: 8
  max_steps: 7500
