# The network, features and batch of the DCASE 2021 Task 4 baseline.
extends: data_modules/desed
model:
  class_path: sedmeta.methods.MetaMeanTeacher
  init_args:
    backbone:
      class_path: sedmeta.backbones.CRNN
    frontend:
      class_path: sedmeta.audio.LogMel
      init_args:
        window: 2048
        hop: 256
        window_shape: hamming
        power: 1
        mel_scale: htk
        floor_db: -50.0
        ceiling_db: 80.0
        standardise_waveform: false
        scaling: minmax
data:
  strong_batch: 12
  weak_batch: 12
  unlabelled_batch: 24
  steps_per_epoch: 1500
