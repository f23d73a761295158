# @package _global_
# IMDB-BINARY on the 10 folds of Errica et al. (2020); data.fold picks one.
# Its score is that of a search within each fold, which starts from these settings.
# Measured: test/acc 73.30 ± 4.50%, n=10.
defaults:
  - override /data: imdb-binary
  - override /model: gcn
  - _self_

data:
  split_file: ${oc.env:HOPLAB_DATA,.}/splits/errica/IMDB-BINARY_splits.json
  batch_size: 64
model:
  hidden_channels: 64
  num_layers: 2
  dropout: 0.3
  jk: cat
task:
  pooling: mean
optimizer:
  lr: 0.003
trainer:
  max_epochs: 100
# With 90 validation graphs, the loss is a steadier guide than the accuracy.
early_stopping:
  monitor: val/loss
  patience: 20
