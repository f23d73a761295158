# @package _global_
task:
  name: node
  _target_: hoplab.tasks.NodeTask
model:
  dropout: 0.5
