# @package _global_
# Few features, each of which counts, and a pattern that may span several hops.
defaults:
  - /preset/auto/_derived
model:
  num_layers: 3
  norm: layer
  dropout: 0.3
