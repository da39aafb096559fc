description: The first stage of best/maml_gb_cpu, trained on for as long as its second
extends: best/maml_gb_cpu
model:
  class_path: sedmeta.methods.SimpleShot
  init_args:
    width: null
    dropout: 0.2
    cosine_scale: 16.0
    class_shifts: [-8, 8]
    mixup: 0.4
    mix_as_sound: true
    learning_rate: 0.0002
    weight_decay: 0.05
data:
  tasks: 5
  crop: 0.5
  stretch: 0.2
  band_shift: 1
  steps_per_epoch: 125
trainer:
  max_steps: 250
