description: MAML-GB's Table 2, six methods on four corpora
seeds: [0, 1, 2]
grid:
  preset:
    - maml/esc50
    - meta_curvature/esc50
    - protonet/esc50
    - simpleshot/esc50
    - meta_baseline/esc50
    - maml_gb/esc50
    - maml/nsynth
    - meta_curvature/nsynth
    - protonet/nsynth
    - simpleshot/nsynth
    - meta_baseline/nsynth
    - maml_gb/nsynth
    - maml/dcase_task5
    - meta_curvature/dcase_task5
    - protonet/dcase_task5
    - simpleshot/dcase_task5
    - meta_baseline/dcase_task5
    - maml_gb/dcase_task5
also_test:
  urbansound8k: esc50
