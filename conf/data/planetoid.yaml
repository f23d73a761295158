defaults:
  - _self_
  - override /domain@_global_.domain: citation

name: Cora
_target_: hoplab.data.named.planetoid
url: null
normalize: true
