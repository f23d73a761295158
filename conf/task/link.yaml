# @package _global_
task:
  name: link
  _target_: hoplab.tasks.LinkTask
  decoder: cosine
  loss: binary
  common_neighbours: false
  embedding_channels: 64
  hits: [10, 20, 50, 100]
model:
  hidden_channels: 128
