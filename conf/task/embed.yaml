# @package _global_
task:
  name: embed
  _target_: hoplab.tasks.EmbedTask
  objective: walk
  walk_length: 5
  walks_per_node: 1
  negatives: 1
  decoder: cosine
  embedding_channels: 128
  pooling: mean
model:
  hidden_channels: 128
trainer:
  max_epochs: 200
early_stopping:
  patience: 50
