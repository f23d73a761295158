# @package _global_
# A mean over hops with consistency training, on Cora's public split.
# Measured: test/acc 84.97 ± 0.42%, n=10.
defaults:
  - /experiment/_consistent
  - override /data: cora
  - override /model: multihop
  - _self_

task:
  passes: 4
model:
  K: 8
  node_dropout: 0.5
trainer:
  max_epochs: 500
early_stopping:
  patience: 150
