# What the paper's four methods share. They differ in `meta` and `consistency` alone.
model:
  optimizer: radam
  rate_cuts: [0.333333, 0.666667]
trainer:
  max_steps: 30000
