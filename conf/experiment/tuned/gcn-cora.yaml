# @package _global_
# GCN with consistency training on Cora's public split.
# Measured: test/acc 83.50 ± 0.54%, n=10.
defaults:
  - /experiment/_consistent
  - override /data: cora
  - override /model: gcn
  - _self_
