# A detector that also hears a frozen CLAP's embeddings.
model:
  encoder:
    class_path: sedmeta.backbones.HuggingFaceEmbeddings
    init_args:
      model: laion/clap-htsat-fused
