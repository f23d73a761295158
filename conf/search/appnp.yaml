defaults:
  - _stack
  - _self_

model: appnp
space:
  model.K: [2, 5, 10, 20]
  model.alpha: interval(0.05, 0.5)
