"""Seeding the global generators that weights, dropout and other people's layers draw from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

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


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """Leave the caller's generators as they were. It also serves as a decorator."""
    python, numpy, cpu = random.getstate(), np.random.get_state(), torch.get_rng_state()
    gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else None
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        torch.set_rng_state(cpu)
        if gpus is not None:
            torch.cuda.set_rng_state_all(gpus)
        elif torch.cuda.is_initialized():  # as `torch.manual_seed` would have left it on its first use
            torch.cuda.manual_seed_all(torch.initial_seed())
