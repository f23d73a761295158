# @package _global_
# Many features, or labels that two hops decide. More capacity would only fit the training items.
defaults:
  - /preset/auto/_derived
model:
  norm: layer
  dropout: 0.5
  input_dropout: 0.3
optimizer:
  lr: 0.003
