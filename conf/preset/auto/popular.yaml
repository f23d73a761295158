# @package _global_
# Unlike a cosine, a dot product can give well-connected nodes more links.
data:
  derived: [structure]
task:
  decoder: dot
  common_neighbours: true
early_stopping:
  patience: 50
