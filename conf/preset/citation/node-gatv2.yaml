# @package _global_
defaults:
  - /preset/citation/node-gat
