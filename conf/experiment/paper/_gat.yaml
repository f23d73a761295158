# @package _global_
defaults:
  - override /model: gat
  - _self_

model:
  hidden_channels: 64
  heads: 8
  input_dropout: 0.6
  dropout: 0.6
  attention_dropout: 0.6
optimizer:
  lr: 0.005
  weight_decay: 5.0e-4
trainer:
  max_epochs: 1000
# The paper watches the loss and the accuracy. A run has one monitor.
early_stopping:
  monitor: val/loss
  patience: 100
