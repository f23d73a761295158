"""From two node embeddings to the logit of a link. Each decoder is symmetric in the two nodes."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hoplab.ops import pair_dot


class DotDecoder(nn.Module):
    def forward(self, z: Tensor, pairs: Tensor) -> Tensor:
        return pair_dot(z, pairs)


class CosineDecoder(nn.Module):
    """A cosine lies in [-1, 1], too narrow for a logit, so a scale and an offset are learned."""

    def __init__(self) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.tensor(1.5))
        self.offset = nn.Parameter(torch.tensor(-1.0))

    def forward(self, z: Tensor, pairs: Tensor) -> Tensor:
        return pair_dot(F.normalize(z, dim=1), pairs) * self.log_scale.exp() + self.offset


class MLPDecoder(nn.Module):
    """An MLP on the elementwise product of the embeddings."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, 1))

    def forward(self, z: Tensor, pairs: Tensor) -> Tensor:
        return self.mlp(z.index_select(0, pairs[0]) * z.index_select(0, pairs[1])).squeeze(1)


DECODERS: dict[str, Callable[[int], nn.Module]] = {
    "dot": lambda channels: DotDecoder(),
    "cosine": lambda channels: CosineDecoder(),
    "mlp": MLPDecoder,
}
