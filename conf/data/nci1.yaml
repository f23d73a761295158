defaults:
  - tu
  - _self_

name: NCI1
