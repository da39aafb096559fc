description: MAML-GB on ESC-50, fine-tuning the last stage of CLAP over the cached stages below it
extends: maml_gb/clap
model:
  frontend:
    class_path: sedmeta.backbones.ClapLowerStages
    init_args:
      model: laion/clap-htsat-fused
  backbone:
    class_path: sedmeta.backbones.ClapLastStage
    init_args:
      model: laion/clap-htsat-fused
  part_rates:
    backbone: 0.0001
data:
  tasks: 4
  steps_per_epoch: 50
trainer:
  max_steps: 150
