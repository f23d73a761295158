defaults:
  - _self_
  - override /domain@_global_.domain: citation

name: Cora
_target_: hoplab.data.datasets.named.planetoid
url: null
normalize: true
