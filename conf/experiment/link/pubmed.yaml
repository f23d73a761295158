# @package _global_
# Links of PubMed, split 85/5/10, with only training links as messages.
# Measured: test/auroc 97.94 ± 0.03%, n=10.
defaults:
  - link/_linear
  - override /data: pubmed
  - _self_

task:
  embedding_channels: 128
model:
  input_dropout: 0.5
optimizer:
  lr: 0.03
trainer:
  max_epochs: 150
