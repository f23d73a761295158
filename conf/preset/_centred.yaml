# @package _global_
# It centres the hidden states. Without it, these models rank pairs of nodes far worse.
model:
  norm: batch
