"""From a config to a trained model: the Trainer, its callbacks, checkpoints and W&B."""
