"""Layers, the encoder stack and heads: plain torch modules."""

from hoplab.models.encoder import Encoder
from hoplab.models.gat import GAT
from hoplab.models.gcn import GCN
from hoplab.models.layer import Layer
from hoplab.models.mlp import MLP
from hoplab.models.sage import SAGE

__all__ = ["GAT", "GCN", "MLP", "SAGE", "Encoder", "Layer"]
