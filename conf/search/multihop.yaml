defaults:
  - _stack
  - _self_

model: multihop
space:
  model.num_layers: range(1, 3)
  model.K: [2, 4, 8]
  model.hop_weight: interval(0.5, 1.5)
  model.node_dropout: interval(0, 0.6)
