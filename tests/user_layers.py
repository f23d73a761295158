"""A user's own layers, which misbehave on request."""

import os
import signal
import sys
import time
from pathlib import Path

import torch

from hoplab.models import GCN


class Moody(GCN):
    num_hops = 1

    def __init__(self, in_channels, out_channels, mood="fine"):
        super().__init__(in_channels, out_channels)
        self.mood = mood

    def forward(self, x, adjacency):
        if self.mood == "raises" or (self.mood == "rank_1_raises" and os.environ["RANK"] == "1"):
            raise ValueError("a bug in the layer")
        if self.mood == "exits":
            sys.exit()
        if self.mood == "dies" or (self.mood == "rank_1_dies" and os.environ["RANK"] == "1"):
            os.kill(os.getpid(), signal.SIGKILL)
        if self.mood == "greedy":
            torch.ones(2**28)
        if Path("slow").exists():  # gives a test the time to interrupt, without changing the config
            time.sleep(0.05)
        out = super().forward(x, adjacency)
        return out * float("nan") if self.mood == "diverges" else out
