# @package _global_
# Nodes with like features link.
data:
  derived: [structure]
model:
  dropout: 0.3
  input_dropout: 0.5
task:
  common_neighbours: true
early_stopping:
  patience: 50
