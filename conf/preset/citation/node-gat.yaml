# @package _global_
model:
  input_dropout: 0.6
  dropout: 0.6
  attention_dropout: 0.3
optimizer:
  weight_decay: 1.0e-3
