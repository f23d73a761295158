# @package _global_
# Neighbours agree and the features tell, so averaging them is the task.
defaults:
  - /preset/auto/_derived
model:
  residual: false
  head: false
  dropout: 0.5
  input_dropout: 0.5
