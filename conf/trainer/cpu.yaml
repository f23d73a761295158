accelerator: cpu
