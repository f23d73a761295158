_target_: torch.optim.SGD
lr: 0.1
weight_decay: 0.0
decay_only: null
momentum: 0.9
