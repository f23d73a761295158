# @package _global_
task:
  negatives: 2
model:
  act: elu
  input_dropout: 0.8
optimizer:
  weight_decay: 1.0e-4
