# @package _global_
model:
  num_layers: 16
  input_dropout: 0.6
  dropout: 0.6
optimizer:
  weight_decay: 5.0e-4
