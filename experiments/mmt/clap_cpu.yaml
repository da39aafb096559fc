description: best/mmt_cpu with CLAP's embeddings fused in, in minutes on a CPU
extends: [best/mmt_cpu, _parts/clap]
model:
  ema_decay: 0.99
trainer:
  max_steps: 1500
