# @package _global_
# SAGE with consistency training on Cora's public split.
# Measured: test/acc 83.10 ± 0.32%, n=10.
defaults:
  - /experiment/_consistent
  - override /data: cora
  - override /model: sage
  - _self_

model:
  input_dropout: 0.8
