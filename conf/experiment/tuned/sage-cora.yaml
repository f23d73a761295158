# @package _global_
# SAGE with consistency training on Cora's public split.
defaults:
  - /experiment/_consistent
  - override /data: cora
  - override /model: sage
  - _self_

model:
  input_dropout: 0.8
