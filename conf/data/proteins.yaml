defaults:
  - tu
  - _self_

name: PROTEINS
