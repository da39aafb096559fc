description: MMT's ablation, four methods with the CRNN and the Conformer
seeds: [0, 1, 2]
grid:
  preset:
    - supervised/crnn
    - meta/crnn
    - mean_teacher/crnn
    - mmt/crnn
    - supervised/conformer
    - meta/conformer
    - mean_teacher/conformer
    - mmt/conformer
