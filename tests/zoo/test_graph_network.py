import pytest
import torch
from graphs import FEATURES, changed, dataset_of, graphs, side_by_side
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from hoplab.errors import HoplabError
from hoplab.models import GN, GNEncoder
from hoplab.models.construction import DataFacts
from hoplab.models.factory import LayerFactory

WIDTH = 4
aggregations = st.sampled_from(["sum", "mean", "max", None])
blocks = st.fixed_dictionaries(
    {
        **dict.fromkeys(["edge_layers", "node_layers", "global_layers"], st.sampled_from([1, 2, 0])),
        **dict.fromkeys(["edge_to_node", "edge_to_global", "node_to_global"], aggregations),
        "edge_channels": st.sampled_from([None, 3]),
    }
)


def apply(update, *inputs):
    return update.rest(update.first(torch.cat([part for part in inputs if part is not None])))


def aggregate(how, rows, weights, width):
    if how is None:
        return None
    if not rows:
        return torch.zeros(width).double()
    scaled = torch.stack([row * weight for row, weight in zip(rows, weights, strict=True)])
    return {"sum": scaled.sum(0), "mean": scaled.sum(0) / sum(weights), "max": scaled.amax(0)}[how]


def plain_loop(encoder, options, graph):
    """Algorithm 1 of the paper, on one graph."""
    nodes = list(encoder.stem(graph.x.double()).relu())
    edges, state = list(graph.edge_attr.double()), None
    ends, weights = graph.edge_index.T.tolist(), graph.edge_weight.tolist()
    edge_width = (options["edge_channels"] or WIDTH) if options["edge_layers"] else graph.num_edge_features
    for block in encoder.layers:
        if options["edge_layers"]:
            edges = [
                apply(block.edge_update, edge, nodes[source], nodes[target], state).relu()
                for edge, (source, target) in zip(edges, ends, strict=True)
            ]
        for node in range(graph.num_nodes if options["node_layers"] else 0):
            incoming = [index for index, (_, target) in enumerate(ends) if target == node]
            rows, row_weights = [edges[index] for index in incoming], [weights[index] for index in incoming]
            messages = aggregate(options["edge_to_node"], rows, row_weights, edge_width)
            nodes[node] = apply(block.node_update, messages, nodes[node], state)
        if options["global_layers"]:
            all_edges = aggregate(options["edge_to_global"], edges, weights, edge_width)
            all_nodes = aggregate(options["node_to_global"], nodes, [1] * len(nodes), WIDTH)
            state = apply(block.global_update, all_edges, all_nodes, state).relu()
        nodes = [node.relu() for node in nodes]
    return torch.stack([node if state is None else torch.cat([node, state]) for node in nodes])


@settings(max_examples=80)
@given(
    members=st.lists(graphs(weights=st.sampled_from([1.0, 0.5, 2.0]), max_nodes=5), min_size=1, max_size=3),
    options=blocks,
    edge_dim=st.sampled_from([2, 0]),
)
def test_the_block_equals_a_loop_over_edges_and_nodes(members, options, edge_dim):
    torch.manual_seed(0)
    members = [changed(member, edge_attr=torch.randn(member.num_edges, edge_dim)) for member in members]
    try:
        encoder = GNEncoder(
            LayerFactory(GN, options, DataFacts(dataset_of(members[0]))),
            FEATURES,
            None,
            hidden_channels=WIDTH,
        ).double()
    except HoplabError:
        assume(False)
    graph = side_by_side(members)
    out = encoder(graph.x.double(), [encoder.connect(graph)] * 2)
    expected = torch.cat([plain_loop(encoder, options, member) for member in members])
    direction, parameters = torch.randn_like(out), list(encoder.parameters())
    torch.testing.assert_close(out, expected)
    torch.testing.assert_close(
        torch.autograd.grad(out, parameters, direction),
        torch.autograd.grad(expected, parameters, direction, materialize_grads=True),
    )


def test_only_the_block_reads_a_label_from_the_edges(train):
    setting = ["data=generated-edges", "data.fractions=[0.5,0.1,0.4]", "trainer.max_epochs=25"]
    assert train("model=gn", *setting).metrics["test/acc"] > 0.9
    assert train("model=gcn", *setting).metrics["test/acc"] < 0.45


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"node_layers": 0, "global_layers": 0}, "no output"),
        ({"edge_to_node": None, "global_layers": 0}, "No update reads the new edges"),
        ({"edge_to_global": None, "node_to_global": None}, "global update has no input"),
        ({"edge_to_node": "min"}, "Choose from: sum, mean, max"),
    ],
)
def test_a_block_that_cannot_work_is_refused(options, message):
    with pytest.raises(HoplabError, match=message):
        GN(WIDTH, **options)
