# @package _global_
# Kipf and Welling (2017) on the public split.
# Measured: test/acc 70.94 ± 0.72%, n=10.
defaults:
  - paper/_gcn
  - override /data: citeseer
  - _self_
