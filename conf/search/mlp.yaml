defaults:
  - _stack
  - _self_

model: mlp
