# @package _global_
# PROTEINS on the 10 folds of Errica et al. (2020); data.fold picks one.
# Its score is that of a search within each fold, which starts from these settings.
# Measured: test/acc 74.71 ± 3.48%, n=10.
defaults:
  - override /data: proteins
  - override /model: gcn
  - _self_

data:
  split_file: ${oc.env:HOPLAB_DATA,.}/splits/errica/PROTEINS_full_splits.json
  batch_size: 64
model:
  hidden_channels: 64
  num_layers: 3
  dropout: 0.1
  jk: cat
task:
  pooling: max
  readout_layers: 2
optimizer:
  lr: 0.003
trainer:
  max_epochs: 100
# With 100 validation graphs, the loss is a steadier guide than the accuracy.
early_stopping:
  monitor: val/loss
  patience: 20
