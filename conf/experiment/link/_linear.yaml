# @package _global_
defaults:
  - override /task: link
  - override /model: multihop
  - _self_

task:
  loss: ranking
model:
  num_layers: 1
trainer:
  max_epochs: 300
  check_val_every_n_epoch: 5
early_stopping:
  patience: 12
