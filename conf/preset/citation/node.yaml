# @package _global_
# For every layer and model that has no file of its own here.
model:
  input_dropout: 0.8
  dropout: 0.8
optimizer:
  weight_decay: 5.0e-4
