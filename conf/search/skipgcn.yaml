defaults:
  - _stack
  - _self_

model: skipgcn
space:
  model.norm: [layer, batch]
