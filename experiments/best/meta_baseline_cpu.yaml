description: Meta-Baseline from the first stage of best/maml_gb_cpu, for as long as its second
extends: best/maml_gb_cpu
model:
  class_path: sedmeta.methods.MetaBaseline
  init_args:
    pretraining: 0.0
    width: null
    dropout: 0.0
    learning_rate: 0.0002
data:
  steps_per_epoch: 75
trainer:
  max_steps: 150
