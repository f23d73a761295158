# @package _global_
# GAT with consistency training on CiteSeer's public split.
# Measured: test/acc 74.87 ± 0.57%, n=10.
defaults:
  - /experiment/_consistent
  - override /data: citeseer
  - override /model: gat
  - _self_

model:
  heads: 2
  input_dropout: 0.6
  attention_dropout: 0.3
task:
  consistency: 2.0
  ramp_epochs: 150
early_stopping:
  patience: 150
