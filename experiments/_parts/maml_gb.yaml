extends: _parts/maml
model:
  weighting:
    class_path: sedmeta.algorithms.MinNormWeighting
  label_smoothing: 0.1
data:
  augment_support: test
