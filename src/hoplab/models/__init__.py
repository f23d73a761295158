"""Layers, the encoder stack and heads: plain torch modules."""

from hoplab.models.conv.appnp import APPNP, APPNPEncoder
from hoplab.models.conv.gat import GAT
from hoplab.models.conv.gatv2 import GATv2
from hoplab.models.conv.gcn import GCN
from hoplab.models.conv.gcnii import GCNII, GCNIIEncoder
from hoplab.models.conv.gin import GIN
from hoplab.models.conv.gn import GN, GNEncoder
from hoplab.models.conv.mlp import MLP
from hoplab.models.conv.sage import SAGE
from hoplab.models.encoder import Encoder
from hoplab.models.layer import Layer

__all__ = [
    "APPNP",
    "GAT",
    "GCN",
    "GCNII",
    "GIN",
    "GN",
    "MLP",
    "SAGE",
    "APPNPEncoder",
    "Encoder",
    "GATv2",
    "GCNIIEncoder",
    "GNEncoder",
    "Layer",
]
