# @package _global_
model:
  input_dropout: 0.5
optimizer:
  weight_decay: 5.0e-4
