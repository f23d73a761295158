defaults:
  - gat
  - _self_

model: gatv2
