# @package _global_
task:
  name: node
  _target_: hoplab.tasks.NodeTask
  consistency: 0.0
  temperature: 0.5
  passes: 2
  ramp_epochs: 1
model:
  dropout: 0.5
