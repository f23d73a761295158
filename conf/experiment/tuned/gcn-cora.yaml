# @package _global_
# GCN with consistency training on Cora's public split.
defaults:
  - /experiment/_consistent
  - override /data: cora
  - override /model: gcn
  - _self_
