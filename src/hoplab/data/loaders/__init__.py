"""From a data set and a split to the mini-batches of an epoch."""

from dataclasses import replace

from torch import Tensor

from hoplab.data.dataset import Dataset
from hoplab.data.loaders.blocks import BlockLoader
from hoplab.data.loaders.loader import BackboneTraits, Loader, Sampling
from hoplab.data.loaders.subgraphs import SubgraphLoader
from hoplab.ops import Adjacency


def make_loader(
    dataset: Dataset, backbone: BackboneTraits, like: Tensor, sampling: Sampling | None = None
) -> Loader:
    """The loader for the form in which the backbone reads a graph."""
    graph = backbone.connect(dataset.data)
    if isinstance(graph, Adjacency):
        return BlockLoader(dataset, backbone, like, sampling, graph)
    return SubgraphLoader(replace(dataset, data=graph), backbone, like, sampling)
