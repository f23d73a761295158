"""Layers, the encoder stack and heads: plain torch modules."""

from hoplab.models.backbone import Backbone
from hoplab.models.baseline import Heuristic, LabelPropagation
from hoplab.models.boosting import Boosting
from hoplab.models.conv.appnp import APPNP
from hoplab.models.conv.gat import GAT
from hoplab.models.conv.gatv2 import GATv2
from hoplab.models.conv.gcn import GCN
from hoplab.models.conv.gcnii import GCNII
from hoplab.models.conv.gin import GIN
from hoplab.models.conv.gn import GN
from hoplab.models.conv.mlp import MLP
from hoplab.models.conv.multihop import Hop
from hoplab.models.conv.sage import SAGE
from hoplab.models.conv.skip_gcn import SkipGCN
from hoplab.models.encoder import Encoder
from hoplab.models.layer import Layer
from hoplab.models.propagation import APPNPEncoder, MultiHopEncoder
from hoplab.models.stem import GCNIIEncoder, GNEncoder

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
    "Backbone",
    "Boosting",
    "Encoder",
    "GATv2",
    "GCNIIEncoder",
    "GNEncoder",
    "Heuristic",
    "Hop",
    "LabelPropagation",
    "Layer",
    "MultiHopEncoder",
    "SkipGCN",
]
