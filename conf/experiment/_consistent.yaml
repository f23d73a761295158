# @package _global_
# What the tuned node recipes share.
task:
  consistency: 1.0
  temperature: 0.3
model:
  hidden_channels: 32
  input_dropout: 0.5
  dropout: 0.5
optimizer:
  lr: 0.02
  weight_decay: 5.0e-4
trainer:
  max_epochs: 300
early_stopping:
  patience: 80
