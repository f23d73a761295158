# @package _global_
# Velickovic et al. (2018) on the public split.
# Measured: test/acc 79.00 ± 0.21%, n=10.
defaults:
  - paper/_gat
  - override /data: pubmed
  - _self_

model:
  output_heads: 8
optimizer:
  lr: 0.01
  weight_decay: 1.0e-3
