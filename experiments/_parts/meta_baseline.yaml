extends: _parts/few_shot_paper
model:
  class_path: sedmeta.methods.MetaBaseline
