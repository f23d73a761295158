# @package _global_
data:
  derived: [structure]
model:
  residual: true
  norm: layer
  dropout: 0.2
task:
  readout_layers: 2
