defaults:
  - _stack
  - _self_

model: gcnii
space:
  model.num_layers: [4, 8, 16, 32]
  model.alpha: interval(0.05, 0.5)
  model.theta: interval(0.3, 1.5)
