# @package _global_
# With labels as inputs, an epoch has four steps.
data:
  structure: degree
  derived: [structure, labels]
model:
  residual: true
  head: true
trainer:
  max_epochs: 200
early_stopping:
  patience: 30
