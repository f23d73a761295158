defaults:
  - _self_
  - override /task@_global_.task: graph

name: generated-graphs
_target_: hoplab.data.datasets.generated.shapes
num_graphs: 300
num_nodes: 20
graph_seed: 0
