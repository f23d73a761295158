"""Training batches for a model that reads labels. A step sees none of those that it is to predict."""

from dataclasses import replace
from math import ceil

import numpy as np
import torch
from torch import Tensor

from hoplab.data.label_inputs import Spreading, with_last_columns
from hoplab.data.loaders.epochs import Batches, EpochSeed, FreshBatches
from hoplab.data.loaders.items import ItemBatcher
from hoplab.data.loaders.minibatch import MiniBatch

_STEPS_PER_EPOCH = 4
# Some steps see no label at all, so that the model also serves a graph that has none.
_SHARE_OF_BLIND_STEPS = 0.1


def hidden_label_batches(batcher: ItemBatcher, train: Tensor, seed: int) -> Batches:
    """The data's known labels are those of `train`, in that order."""
    loader, shard = batcher.loader, batcher.shard
    spreading, whole = loader.place(Spreading.of(loader.dataset)), loader.whole()

    def collate(chosen: Tensor, rng: np.random.Generator) -> MiniBatch:
        is_visible = torch.full(train.shape, rng.random() > _SHARE_OF_BLIND_STEPS).index_fill_(
            0, chosen, False
        )
        x = with_last_columns(whole.x, spreading.features(loader.place(is_visible)))
        return batcher.batch(train[shard.of(chosen)], len(chosen), True, whole=replace(whole, x=x))

    size = ceil(len(train) / _STEPS_PER_EPOCH)
    return FreshBatches(torch.arange(len(train)), size, collate, EpochSeed(seed))
