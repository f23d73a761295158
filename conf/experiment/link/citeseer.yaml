# @package _global_
# Links of CiteSeer, split 85/5/10, with only training links as messages.
# Measured: test/auroc 97.74 ± 0.07%, n=10.
defaults:
  - link/_linear
  - override /data: citeseer
  - _self_

task:
  embedding_channels: 512
model:
  input_dropout: 0.85
  hop_weight: 0.5
