# The network, features, batch and augmentation of ConformerSED.
extends: _parts/crnn
model:
  backbone:
    class_path: sedmeta.backbones.Conformer
  frontend:
    window: 1024
    hop: 323
    mels: 64
    scaling: band
  dropout: 0.0
  gradient_clip: 5.0
  ramp: 0.333333
data:
  strong_batch: 32
  weak_batch: 32
  unlabelled_batch: 64
  time_shift: 1.8
