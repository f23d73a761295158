# @package _global_
task:
  name: edge
  _target_: hoplab.tasks.EdgeTask
  embedding_channels: 64
model:
  dropout: 0.2
  # An edge's label depends on its two ends themselves, which aggregation alone would blur.
  residual: true
  head: true
early_stopping:
  patience: 50
