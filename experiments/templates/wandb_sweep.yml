# A search for W&B's agents, which make one run folder each:
#   wandb sweep --project PROJECT wandb_sweep.yml
#   DATA=/data/ESC-50 wandb agent SWEEP_ID
method: bayes
metric:
  name: val/acc
  goal: maximize
parameters:
  model.inner_rate:
    distribution: log_uniform_values
    min: 0.05
    max: 1.0
  model.label_smoothing:
    values: [0.0, 0.05, 0.1, 0.2]
command:
  - sh
  - -c
  - exec sedmeta fit maml_gb/esc50 --data.root "$DATA" --out "runs/$WANDB_RUN_ID" --wandb "$WANDB_PROJECT" "$@"
  - sh
  - ${args}
