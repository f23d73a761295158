defaults:
  - planetoid
  - _self_

name: CiteSeer
