# Self-training and all that goes with it, for any backbone.
model:
  meta: false
  self_training:
    class_path: sedmeta.algorithms.SelfTraining
  optimizer:
    class_path: torch.optim.AdamW
    init_args: {weight_decay: 0.05, fused: true}
  rate_cuts: null
  ramp: 0.03
  ramp_learning_rate: true
  weak_weight: 0.5
  boundary_weight: 6.0
  boxes: true
  # Validation may be synthetic, and then cannot tell which network suits the field.
  network: teacher
data:
  mixup: 0.0
  filter_db: 8.0
  band_shift: 3
  stretch: 0.22
  reverberation: 0.8
