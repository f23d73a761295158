defaults:
  - generated-graphs
  - _self_

name: generated-edges
_target_: hoplab.data.datasets.generated_edges.coloured_edges
num_graphs: 600
