# What the paper's four methods share. They differ in `meta` and `consistency` alone.
model:
  optimizer: radam
  rate_cuts: [10000, 20000]
trainer:
  max_steps: 30000
