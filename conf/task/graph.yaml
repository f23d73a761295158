# @package _global_
task:
  name: graph
  _target_: hoplab.tasks.GraphTask
  pooling: sum
  readout_layers: 1
model:
  num_layers: 3
data:
  batch_size: 128
optimizer:
  lr: 0.003
trainer:
  max_epochs: 200
early_stopping:
  patience: 50
