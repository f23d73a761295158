"""Self-loops, as GCN and GAT add them, and GCN's normalisation."""

import numpy as np
import torch
from torch_geometric.data import Data

from hoplab.ops import Adjacency


def normalised_with_loops(graph: Data) -> Adjacency:
    """Each weight divided by the square roots of its two nodes' degrees."""
    adjacency = with_one_loop_each(graph, keep_weights=True)
    scale = adjacency.row_sums().rsqrt_().nan_to_num_(posinf=0)
    adjacency.values *= scale.index_select(0, adjacency.pattern.col)
    return adjacency.scale_rows(scale)


def with_one_loop_each(graph: Data, keep_weights: bool) -> Adjacency:
    """Give every node exactly one self-loop: of weight 1, or with `keep_weights` that of its last loop."""
    edge_index = graph.edge_index.int()
    is_loop = edge_index[0] == edge_index[1]
    weight = torch.ones(edge_index.shape[1]) if graph.edge_weight is None else graph.edge_weight
    loop_weight = np.ones(graph.num_nodes, dtype=np.float32)
    if keep_weights:
        loop_weight[edge_index[0, is_loop].numpy()] = weight[is_loop].numpy()
    loops = torch.arange(graph.num_nodes, dtype=torch.int32).expand(2, -1)
    # Old loops weigh nothing and merge with the new ones, which is cheaper than filtering all edges.
    weights = torch.cat([weight.masked_fill(is_loop, 0), torch.from_numpy(loop_weight)])
    return Adjacency.merged(torch.cat([edge_index, loops], dim=1), weights, graph.num_nodes)
