"""Seeding the global generators that weights, dropout and other people's layers draw from."""

import random

import numpy as np
import torch


def seed_globally(*keys: int) -> None:
    """Cheap enough for every epoch, unlike `torch.manual_seed`, which visits every kind of device."""
    seed = int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)
