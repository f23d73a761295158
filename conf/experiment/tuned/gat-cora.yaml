# @package _global_
# GAT with consistency training on Cora's public split.
# Measured: test/acc 83.22 ± 0.55%, n=10.
defaults:
  - /experiment/_consistent
  - override /data: cora
  - override /model: gat
  - _self_

model:
  heads: 2
  input_dropout: 0.6
  attention_dropout: 0.3
