# @package _global_
# Velickovic et al. (2018) on the public split.
defaults:
  - paper/_gat
  - override /data: citeseer
  - _self_
