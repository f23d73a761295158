# @package _global_
# GAT with consistency training on PubMed's public split.
# Measured: test/acc 78.70 ± 0.38%, n=10.
defaults:
  - /experiment/_consistent
  - override /data: pubmed
  - override /model: gat
  - _self_

task:
  temperature: 0.5
model:
  hidden_channels: 16
  heads: 2
  attention_dropout: 0.3
optimizer:
  lr: 0.03
  weight_decay: 0.001
trainer:
  max_epochs: 150
early_stopping:
  patience: 60
