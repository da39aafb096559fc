description: MAML-GB with support augmentation in training, test, both or neither
seeds: [0, 1, 2]
options:
  preset: maml_gb/esc50
grid:
  data.augment_support: [none, train, test, both]
