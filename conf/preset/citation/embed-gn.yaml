# @package _global_
defaults:
  - /preset/_centred
  - _self_

model:
  input_dropout: 0.5
