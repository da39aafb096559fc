extends: _parts/maml
model:
  curvature: true
  inner_steps: 4
  inner_rate: 1.0
  learning_rate: 0.0005
