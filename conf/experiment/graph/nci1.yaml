# @package _global_
# NCI1 on the 10 folds of Errica et al. (2020); data.fold picks one.
# The settings were fixed beforehand, and each fold's validation graphs pick only the epoch.
# Measured: test/acc 80.58 ± 2.53%, n=10.
defaults:
  - override /data: nci1
  - override /model: gin
  - override /scheduler: cosine
  - _self_

data:
  split_file: ${oc.env:HOPLAB_DATA,.}/splits/errica/NCI1_splits.json
  batch_size: 64
model:
  hidden_channels: 64
  num_layers: 5
  norm: batch
  residual: true
  dropout: 0.1
  jk: cat
task:
  pooling: mean
  readout_layers: 2
optimizer:
  lr: 0.003
trainer:
  max_epochs: 80
  check_val_every_n_epoch: 2
early_stopping:
  patience: null
