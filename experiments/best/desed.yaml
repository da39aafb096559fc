description: Mean Teacher with frequency dynamic convolution, FilterAugment and bounding boxes
extends: dcase2021/crnn
model:
  backbone:
    widths: [32, 64, 128, 256, 256, 256, 256]
    hidden: 256
    kernels: 4
  strong_clip_weight: 0.5
  weak_weight: 0.5
  boxes: true
  tune: true
data:
  time_shift: 1.4
  filter_db: 6.0
