# @package _global_
# On CiteSeer's public split, the tuned GCN had the best validation score of all models tried.
defaults:
  - tuned/gcn-citeseer
  - _self_
