defaults:
  - _self_
  - override /task@_global_.task: graph

name: MUTAG
_target_: hoplab.data.datasets.named.tu
url: null
use_node_attr: false
