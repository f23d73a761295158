defaults:
  - planetoid
  - _self_

name: Cora
