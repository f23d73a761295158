# @package _global_
# GCN with consistency training on CiteSeer's public split.
# Measured: test/acc 74.80 ± 0.70%, n=10.
defaults:
  - /experiment/_consistent
  - override /data: citeseer
  - override /model: gcn
  - _self_

model:
  input_dropout: 0.8
task:
  consistency: 2.0
  ramp_epochs: 150
early_stopping:
  patience: 150
