# @package _global_
# Kipf and Welling (2017) on the public split.
# Measured: test/acc 82.02 ± 0.75%, n=10.
defaults:
  - paper/_gcn
  - override /data: cora
  - _self_
