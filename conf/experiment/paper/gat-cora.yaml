# @package _global_
# Velickovic et al. (2018) on the public split.
defaults:
  - paper/_gat
  - override /data: cora
  - _self_
