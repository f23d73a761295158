"""Layers, the encoder stack and heads: plain torch modules."""

from hoplab.models.appnp import APPNP, APPNPEncoder
from hoplab.models.encoder import Encoder
from hoplab.models.gat import GAT
from hoplab.models.gatv2 import GATv2
from hoplab.models.gcn import GCN
from hoplab.models.gcnii import GCNII, GCNIIEncoder
from hoplab.models.gin import GIN
from hoplab.models.gn import GN, GNEncoder
from hoplab.models.layer import Layer
from hoplab.models.mlp import MLP
from hoplab.models.sage import SAGE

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
