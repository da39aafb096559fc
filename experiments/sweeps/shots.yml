description: MAML and MAML-GB with 1 to 7 shots
seeds: [0, 1, 2]
grid:
  preset: [maml/esc50, maml_gb/esc50]
  data.shots: [1, 2, 3, 4, 5, 6, 7]
