defaults:
  - _stack
  - _self_

model: gn
space:
  model.edge_layers: [1, 2]
  model.node_layers: [1, 2]
  model.global_layers: [0, 1]
  model.edge_to_node: [sum, mean, max]
