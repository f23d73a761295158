# @package _global_
# Luo et al. (2024) on minesweeper's official splits; data.fold picks one.
# Measured: test/auroc 97.31 ± 0.27%, n=3.
defaults:
  - override /data: minesweeper
  - override /model: skipgcn
  - _self_

model:
  num_layers: 12
  hidden_channels: 64
  norm: batch
  dropout: 0.2
  head: true
optimizer:
  lr: 0.01
  weight_decay: 0.0
trainer:
  max_epochs: 2000
  check_val_every_n_epoch: 10
early_stopping:
  patience: null
