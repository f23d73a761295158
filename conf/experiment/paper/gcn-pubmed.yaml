# @package _global_
# Kipf and Welling (2017) on the public split.
# Measured: test/acc 79.05 ± 0.62%, n=10.
defaults:
  - paper/_gcn
  - override /data: pubmed
  - _self_
