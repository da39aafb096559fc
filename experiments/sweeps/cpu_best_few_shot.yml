description: best/maml_gb_cpu against its baselines, with the same first stage and time
seeds: [0, 1, 2]
variants:
  SimpleShot: {preset: best/simpleshot_cpu}
  Meta-Baseline: {preset: best/meta_baseline_cpu}
  MAML-GB without inner steps: {preset: best/maml_gb_cpu, model.inner_steps: 0}
  MAML-GB: {preset: best/maml_gb_cpu}
also_test:
  urbansound8k: esc50
