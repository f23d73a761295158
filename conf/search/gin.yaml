defaults:
  - _stack
  - _self_

model: gin
space:
  model.train_eps: [false, true]
  model.norm: [layer, batch]
