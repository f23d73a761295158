# @package _global_
# SAGE with consistency training on PubMed's public split.
# Measured: test/acc 77.68 ± 0.28%, n=10.
defaults:
  - /experiment/_consistent
  - override /data: pubmed
  - override /model: sage
  - _self_

task:
  temperature: 0.5
model:
  hidden_channels: 16
optimizer:
  lr: 0.03
  weight_decay: 0.001
trainer:
  max_epochs: 150
early_stopping:
  patience: 60
