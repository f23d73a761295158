# @package _global_
model:
  input_dropout: 0.8
optimizer:
  weight_decay: 5.0e-3
