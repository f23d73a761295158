_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
factor: 0.5
patience: 20
min_lr: 1.0e-5
interval: epoch
warmup: 0
