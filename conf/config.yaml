# Later entries win. docs/configuration.md describes every key.
defaults:
  - _self_
  - optimizer: adam
  - scheduler: null
  # The defaults of the shipped task that a user's own task derives from.
  - task@_global_: null
  - task: node
  - domain: general
  - data: digits
  - model: gcn
  - trainer: default
  # It follows the domain, the task's class and the layer's class.
  - preset: null
  - experiment: null
  - search: null

seed: 0
out: outputs
resume: null
init_from: null
test: true
baselines: true
threads: null
check_memory: true

# A model's file names a layer or a whole model. Keys that it adds to these go to that class.
model:
  name: ???
  _target_: ???
  hidden_channels: 64
  num_layers: 2
  act: relu
  dropout: 0.0
  input_dropout: 0.0
  norm: null
  residual: false
  jk: null
  head: false

# A data file names its source. Keys that it adds to these go to that source.
data:
  name: ???
  _target_: ???
  fold: 0
  seed: 0
  fractions: null
  folds: null
  labels_per_class: null
  val_per_class: 30
  split_file: null
  batch_size: null
  fanout: null
  normalize: false
  structure: identity
  derived: []
  extra_features: null
  edge_weight: null
  pre_transform: null
  transform: null

task:
  metric: null
  target: null
  positive: null
  class_weight: null
  extra_losses: {}
  extra_metrics: {}

trainer:
  max_epochs: 500
  min_epochs: null
  max_steps: -1
  max_time: null
  accelerator: auto
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: 32-true
  check_val_every_n_epoch: 1
  accumulate_grad_batches: 1
  gradient_clip_val: null
  deterministic: null
  fast_dev_run: false
  enable_checkpointing: true
  enable_progress_bar: true

early_stopping:
  patience: 100
  monitor: null
  mode: null

checkpoint:
  every_seconds: 10

wandb:
  mode: auto
  project: null
  entity: null
  name: null
  group: null
  tags: []
  log_checkpoint: false
  timeout: 20

sweep:
  workers: null
  jobs_per_gpu: 1
