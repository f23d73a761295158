# @package _global_
# Links of Cora, split 85/5/10, with only training links as messages.
# Measured: test/auroc 95.77 ± 0.21%, n=10.
defaults:
  - link/_linear
  - override /data: cora
  - _self_

task:
  embedding_channels: 256
model:
  input_dropout: 0.7
