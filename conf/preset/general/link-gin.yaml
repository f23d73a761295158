# @package _global_
defaults:
  - /preset/_centred
