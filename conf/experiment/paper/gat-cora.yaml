# @package _global_
# Velickovic et al. (2018) on the public split.
# Measured: test/acc 83.06 ± 0.37%, n=10.
defaults:
  - paper/_gat
  - override /data: cora
  - _self_
