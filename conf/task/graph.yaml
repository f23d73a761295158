# @package _global_
task:
  name: graph
  _target_: hoplab.tasks.GraphTask
  pooling: mean
  readout_layers: 1
model:
  num_layers: 3
data:
  batch_size: 128
trainer:
  max_epochs: 200
early_stopping:
  patience: 50
