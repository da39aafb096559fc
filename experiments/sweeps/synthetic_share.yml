description: MMT's Table 3, with 20% to 100% of the synthetic clips
seeds: [0, 1, 2]
options:
  preset: mmt/crnn
grid:
  data.strong_share: [0.2, 0.4, 0.6, 0.8, 1.0]
