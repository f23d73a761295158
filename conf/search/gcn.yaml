defaults:
  - _stack
  - _self_

model: gcn
