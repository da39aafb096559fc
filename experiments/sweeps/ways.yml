description: MAML and MAML-GB with 3 to 9 ways
seeds: [0, 1, 2]
grid:
  preset: [maml/esc50, maml_gb/esc50]
  data.ways: [3, 4, 5, 6, 7, 8, 9]
