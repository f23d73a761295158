_target_: torch.optim.lr_scheduler.CosineAnnealingLR
# null is the rest of training, after the warm-up.
T_max: null
eta_min: 0.0
interval: epoch
warmup: 0
