# @package _global_
# SAGE with consistency training on CiteSeer's public split.
# Measured: test/acc 74.15 ± 0.56%, n=10.
defaults:
  - /experiment/_consistent
  - override /data: citeseer
  - override /model: sage
  - _self_

task:
  consistency: 2.0
  ramp_epochs: 150
early_stopping:
  patience: 150
