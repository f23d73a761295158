# @package _global_
# Labels are plenty, and each hop is dear.
defaults:
  - /preset/auto/_derived
model:
  dropout: 0.1
trainer:
  max_epochs: 100
early_stopping:
  patience: 15
