"""From the embeddings of two nodes to the outputs for that pair."""

from collections.abc import Callable
from inspect import signature

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn.models import ARLinkPredictor

from hoplab.errors import choose
from hoplab.models.construction import Part, construct, small_mlp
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
        self.mlp = small_mlp(channels, 1, channels)

    def forward(self, z: Tensor, pairs: Tensor) -> Tensor:
        return self.mlp(z.index_select(0, pairs[0]) * z.index_select(0, pairs[1])).squeeze(1)


class ModuleDecoder(nn.Module):
    """Any module that is called as `module(z, pairs)`. PyG's two give probabilities unless told otherwise."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.keywords = {"sigmoid": False} if "sigmoid" in signature(module.forward).parameters else {}

    def forward(self, z: Tensor, pairs: Tensor) -> Tensor:
        scores = self.module(z, pairs, **self.keywords).reshape(pairs.shape[1])
        return scores.logit(1e-6) if isinstance(self.module, ARLinkPredictor) else scores


class OverlapBonus(nn.Module):
    """What common neighbours add to a logit: nothing where a pair has none, and otherwise more than that."""

    def __init__(self) -> None:
        super().__init__()
        # For the count, Adamic-Adar and resource allocation. The last two rank better.
        self.log_weights = nn.Parameter(torch.tensor([-1.0, 0.5, 1.0]))
        self.log_scales = nn.Parameter(torch.full((3,), 2.0))

    def forward(self, overlap: Tensor) -> Tensor:
        return ((overlap * self.log_scales.exp()).log1p() * self.log_weights.exp()).sum(1)


DECODERS: dict[str, Callable[[int], nn.Module]] = {
    "dot": lambda channels: DotDecoder(),
    "cosine": lambda channels: CosineDecoder(),
    "mlp": MLPDecoder,
}


def link_decoder(decoder: str | Part, channels: int) -> nn.Module:
    """A module from `z`, [nodes, channels], and `pairs`, [2, pairs], to a logit for each pair."""
    if isinstance(decoder, Part):
        sizes = dict.fromkeys(["in_channels", "hidden_channels", "channels"], channels)
        return ModuleDecoder(construct(decoder.factory, decoder.options, sizes))
    return choose("task.decoder", decoder, DECODERS)(channels)


class EdgeDecoder(nn.Module):
    """An MLP on an edge's source, its target, their product and its own features. Direction counts."""

    def __init__(self, channels: int, edge_channels: int, out_channels: int) -> None:
        super().__init__()
        self.mlp = small_mlp(3 * channels + edge_channels, out_channels, channels)

    def forward(self, z: Tensor, pairs: Tensor, features: Tensor | None = None) -> Tensor:
        return self.mlp[-1](self.embed(z, pairs, features))

    def embed(self, z: Tensor, pairs: Tensor, features: Tensor | None = None) -> Tensor:
        source, target = z.index_select(0, pairs[0]), z.index_select(0, pairs[1])
        own = [] if features is None else [features]
        return self.mlp[:-1](torch.cat([source, target, source * target, *own], dim=1))
