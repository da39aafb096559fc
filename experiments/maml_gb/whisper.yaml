description: MAML-GB on ESC-50, over the cached embeddings of a frozen Whisper encoder
extends: maml_gb/esc50_cpu
model:
  frontend:
    class_path: sedmeta.backbones.HuggingFaceEmbeddings
    init_args:
      model: openai/whisper-tiny
  backbone:
    class_path: sedmeta.backbones.EmbeddingAdapter
data:
  steps_per_epoch: 500
  validation_tasks: 200
trainer:
  max_steps: 1000
