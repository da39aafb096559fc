description: MAML-GB from a backbone that is first trained as a classifier, on ESC-50 and a GPU
extends: best/maml_gb_cpu
stages:
  classifier:
    data:
      tasks: 12
      steps_per_epoch: 2000
    trainer:
      max_steps: 12000
model:
  backbone:
    widths: [48, 96, 192, 384]
data:
  tasks: 8
