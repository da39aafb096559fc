description: MAML-GB on ESC-50, over the cached embeddings of a frozen CLAP
extends: maml_gb/esc50
model:
  frontend:
    class_path: sedmeta.backbones.HuggingFaceEmbeddings
    init_args:
      model: laion/clap-htsat-fused
      pooled: true
  backbone:
    class_path: sedmeta.backbones.EmbeddingAdapter
    init_args:
      width: null
  pooling:
    class_path: sedmeta.backbones.MeanPooling
  head: cosine
  batch_norm: stored
  adapted_parts: [head]
  dropout: 0.0
  inner_steps: 5
  inner_rate: 1.0
data:
  tasks: 8
  augment_support: none
  steps_per_epoch: 100
  validation_tasks: 500
trainer:
  max_steps: 300
