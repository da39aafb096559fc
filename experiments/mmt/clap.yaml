description: Self-training on DESED, with CLAP's embeddings fused into the CRNN (not tuned)
extends: [_parts/crnn, _parts/self_training, _parts/clap]
model:
  learning_rate: 0.002
  ema_decay: 0.998
data:
  band_shift: 6
trainer:
  max_steps: 12000
