# @package _global_
# On CiteSeer's public split, the tuned GCN had the best validation score of all models tried.
# Measured: test/acc 74.80 ± 0.70%, n=10.
defaults:
  - tuned/gcn-citeseer
  - _self_
