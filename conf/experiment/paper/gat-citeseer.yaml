# @package _global_
# Velickovic et al. (2018) on the public split.
# Measured: test/acc 70.82 ± 0.44%, n=10.
defaults:
  - paper/_gat
  - override /data: citeseer
  - _self_
