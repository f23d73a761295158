# @package _global_
defaults:
  - override /model: gcn
  - _self_

model:
  hidden_channels: 16
  input_dropout: 0.5
  dropout: 0.5
optimizer:
  lr: 0.01
  weight_decay: 5.0e-4
  decay_only: encoder.layers.0.lin
trainer:
  max_epochs: 200
early_stopping:
  monitor: val/loss
  patience: 10
