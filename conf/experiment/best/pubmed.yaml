# @package _global_
# A mean over hops with consistency training, on PubMed's public split.
# Measured: test/acc 80.32 ± 0.61%, n=10.
defaults:
  - /experiment/_consistent
  - override /data: pubmed
  - override /model: multihop
  - _self_

model:
  K: 10
  hidden_channels: 16
  node_dropout: 0.5
optimizer:
  lr: 0.05
trainer:
  max_epochs: 200
