description: The official Mean Teacher recipe of DCASE 2021 Task 4
extends: _parts/crnn
model:
  meta: false
  optimizer: adam
  ramp_learning_rate: true
  tune: false
trainer:
  max_steps: 23600
