# A small network that a CPU trains quickly.
extends: data_modules/desed
model:
  class_path: sedmeta.methods.MetaMeanTeacher
  init_args:
    backbone:
      class_path: sedmeta.backbones.DilatedCNN
    frontend:
      class_path: sedmeta.audio.LogMel
      init_args:
        mels: 64
    learning_rate: 0.004
    dropout: 0.1
