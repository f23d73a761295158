# @package _global_
# A property depends on the atoms themselves, which aggregation alone would blur.
model:
  hidden_channels: 128
  residual: linear
  dropout: 0.1
task:
  readout_layers: 2
