defaults:
  - generated-graphs
  - _self_

name: generated-edges
_target_: hoplab.data.generated_edges.coloured_edges
num_graphs: 600
