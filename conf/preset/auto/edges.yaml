# @package _global_
defaults:
  - /preset/auto/_derived
model:
  norm: layer
