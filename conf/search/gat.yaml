defaults:
  - _stack
  - _self_

model: gat
space:
  model.heads: [1, 2, 4, 8]
  model.attention_dropout: interval(0, 0.8)
