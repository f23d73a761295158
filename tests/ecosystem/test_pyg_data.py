"""PyG data reaches the model whole, its splits are followed, and what is malformed is refused."""

import numpy as np
import pytest
import torch
from graphs import paths, ring
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric import transforms
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.nn import GCN
from user_models import MatrixNet, Spy

import hoplab
from hoplab.data.convert import from_pyg
from hoplab.data.selection import Collator
from hoplab.data.stored import from_parts, to_parts

N = 120
NODES = torch.arange(N)


class Paired(Data):
    """Its `match` counts in steps of its own."""

    def __inc__(self, key, value, *arguments, **options):
        return 7 if key == "match" else super().__inc__(key, value, *arguments, **options)


def rich_graphs(count=12):
    members = paths(
        count,
        pos=lambda graph: torch.rand(graph.num_nodes, 3),
        codes=lambda graph: torch.arange(graph.num_nodes, dtype=torch.int16),
        edge_type=lambda graph: torch.arange(graph.num_edges) % 2,
        edge_attr=lambda graph: torch.arange(graph.num_edges),
        face=lambda graph: torch.tensor([[0], [1], [2]]).repeat(1, graph.num_nodes - 3),
        root_index=lambda graph: torch.tensor([graph.num_nodes - 1]),
        match=lambda graph: torch.tensor([0, 1]),
        mass=lambda graph: float(graph.num_nodes),
        smiles=lambda graph: "C" * graph.num_nodes,
    )
    return [Paired(**member.to_dict()) for member in members]


def assert_same_data(ours, theirs):
    assert set(ours.keys()) - {"num_nodes"} == set(theirs.keys())
    for key, value in theirs:
        if torch.is_tensor(value):
            torch.testing.assert_close(ours[key], value, rtol=0, atol=0)
        else:
            assert ours[key] == value


@given(ids=st.lists(st.integers(0, 11), min_size=1, max_size=6))
def test_a_batch_is_the_one_that_pyg_collates_also_after_storing(ids):
    members = rich_graphs()
    batch = Collator(from_parts(to_parts(from_pyg(members))))(torch.tensor(ids))
    expected = Batch.from_data_list([members[index] for index in ids])
    assert_same_data(batch, expected)
    assert batch.num_graphs == len(ids)
    for ours, theirs in zip(batch.to_data_list(), expected.to_data_list(), strict=True):
        assert_same_data(ours, theirs)


def test_every_attribute_and_dtype_of_many_graphs_reaches_the_model_and_the_stored_run(train):
    members = rich_graphs(40)
    run = train("data.batch_size=null", data=members, model=Spy)
    loaded = hoplab.load(run.folder, model=Spy)
    loaded.predict()
    assert_same_data(loaded.graph, Batch.from_data_list(members))
    assert_same_data(Spy.seen[-1], Batch.from_data_list([members[n] for n in loaded.training.split.test]))


def test_one_graph_reaches_the_model_as_it_is_with_the_masks_in_use(train):
    data = ring(x=NODES % 5, pos=torch.rand(N, 2), edge_attr=torch.arange(2 * N), scale=2.5, tag="a")
    before = data.clone()
    run = train(data=data, model=Spy)
    seen = Spy.seen[-1]
    assert [int(seen[f"{stage}_mask"].sum()) for stage in ("train", "val", "test")] == [72, 24, 24]
    for key in ("train_mask", "val_mask", "test_mask", "batch"):
        del seen[key]
    assert_same_data(seen, data)
    assert_same_data(data, before)
    assert not [note for note in run.record.notes if "does not read" in note]


def test_what_the_model_does_not_read_is_named(train, capsys):
    train(data=ring(pos=torch.rand(N, 2), edge_attr=torch.rand(2 * N, 2), tool=object()))
    shown = capsys.readouterr().out
    assert "This model does not read edge_attr, pos." in shown and "Left out tool" in shown


def test_encodings_join_the_features_also_for_new_data(train):
    transform = "data.transform={_target_:torch_geometric.transforms.AddRandomWalkPE,walk_length:4}"
    run = hoplab.load(train("model=gcn", transform, data=ring()))
    encoded = transforms.AddRandomWalkPE(4)(ring(seed=1))
    torch.testing.assert_close(
        run.on(ring(seed=1)).graph.x, torch.cat([encoded.x, encoded.random_walk_pe], 1)
    )
    assert run.feature_names[-1] == "random_walk_pe[3]"
    chosen = hoplab.load(train("model=gcn", "data.extra_features=[pos]", data=ring(pos=torch.rand(N, 2))))
    assert chosen.feature_names[6:] == ["pos[0]", "pos[1]"]


def test_a_link_task_adds_no_encoding_that_saw_the_held_out_links(train):
    run = train("model=gcn", "task=link", "task.hits=[1]", data=transforms.AddRandomWalkPE(4)(ring()))
    assert hoplab.load(run).graph.x.shape[1] == 6
    assert run.record.notes == ["This model does not read random_walk_pe."]


def test_every_edge_attribute_loses_the_held_out_links(train):
    data = transforms.ToSparseTensor(remove_edge_index=False)(ring())
    data.edge_key = data.edge_index[0] * N + data.edge_index[1]
    run = train("task=link", data=data, model=Spy)
    seen = Spy.seen[-1]
    assert seen.num_edges == 2 * run.record.split["train"] == len(seen.adj_t.values())
    assert seen.edge_key.equal(seen.edge_index[0] * N + seen.edge_index[1])


def test_diffusion_weights_are_edge_weights(train):
    data = transforms.GDC(sparsification_kwargs={"method": "topk", "k": 9, "dim": 0})(ring())
    run, model = hoplab.load(train("model=gcn", data=data)), GCN(6, 64, 2, 3)
    model.convs.load_state_dict(run.task.encoder.layers.state_dict())
    torch.testing.assert_close(run.node_outputs(), model(data.x, data.edge_index, data.edge_attr))


def test_a_sparse_adjacency_keeps_its_direction_and_weights(train):
    data = ring(edge_index=ring().edge_index[:, :N], edge_weight=torch.rand(N) + 1)
    data = transforms.ToSparseTensor()(data)
    run = hoplab.load(train(data=data, model=MatrixNet))
    torch.testing.assert_close(run.node_outputs(), run.task.encoder.model(data.x, data.adj_t))


class WithIndexSplit(list):
    def get_idx_split(self):
        return {"train": np.arange(30), "valid": list(range(30, 40)), "test": torch.arange(40, 60)}


STAGES = ["train"] * 30 + ["val"] * 10 + ["test"] * 20
MASKS = {f"{stage}_mask": torch.tensor([name == stage for name in STAGES]) for stage in set(STAGES)}
LISTS = {key: mask.nonzero()[:, 0] for key, mask in MASKS.items()}
SPLITS = {
    "masks": lambda: ring(60, **MASKS),
    "bytes": lambda: ring(60, **{key: mask.byte() for key, mask in MASKS.items()}),
    "numbers": lambda: ring(60, **LISTS),
    "other names": lambda: ring(
        60,
        **dict(
            zip(["test_idx", "idx_train", "valid_index"], dict(sorted(LISTS.items())).values(), strict=True)
        ),
    ),
    "no test part": lambda: ring(60, train_mask=MASKS["train_mask"], val_mask=MASKS["val_mask"]),
    "nodes by get_idx_split": lambda: WithIndexSplit([ring(60)]),
    "graphs by get_idx_split": lambda: WithIndexSplit(paths()),
    "three lists": lambda: (paths()[:30], paths()[30:40], paths()[40:]),
    "lists by name": lambda: {"test": paths()[40:], "train": paths()[:30], "valid": paths()[30:40]},
    "a flag on each graph": lambda: [
        graph.update({key: mask[n] for key, mask in MASKS.items()}) for n, graph in enumerate(paths())
    ],
}


@pytest.mark.parametrize("form", SPLITS)
def test_a_given_split_is_followed(train, form):
    assert hoplab.load(train(data=SPLITS[form]())).predict().split.tolist() == STAGES


def test_folds_of_masks_may_share_one_test_mask(train):
    folds = torch.stack([MASKS["train_mask"], MASKS["train_mask"].roll(10)], 1)
    val = torch.stack([MASKS["val_mask"], MASKS["val_mask"].roll(-30)], 1)
    run = train("data.fold=1", data=ring(60, train_mask=folds, val_mask=val, test_mask=MASKS["test_mask"]))
    assert hoplab.load(run).predict().split.tolist() == ["val"] * 10 + ["train"] * 30 + ["test"] * 20


@pytest.mark.parametrize(
    "data", [ring(60, train_mask=NODES[:40], test_mask=NODES[40:60]), (paths()[:40], paths()[40:])]
)
def test_with_two_parts_validation_comes_out_of_training(train, data):
    run = train("model=gcn", data=data)
    stages = hoplab.load(run).predict().split.tolist()
    assert stages[40:] == ["test"] * 20 and (stages[:40].count("train"), stages[:40].count("val")) == (36, 4)
    assert "no validation part" in run.record.notes[0]


def by_stage(split="train"):
    return {"train": paths()[:30], "val": paths()[30:40], "test": paths()[40:]}[split]


def test_a_source_that_gives_one_stage_at_a_time_is_asked_for_all(train, monkeypatch):
    monkeypatch.setattr("user_models.by_stage", by_stage, raising=False)
    run = train("data=pyg", "data._target_=user_models.by_stage")
    assert hoplab.load(run).predict().split.tolist() == STAGES


def test_node_labels_over_many_graphs_are_split_and_batched_by_graph(train):
    members = paths(y=lambda graph: (graph.x[:, :3] > 0.5).float())
    options = ["model=sage", "data.batch_size=8", "trainer.max_epochs=15"]
    run = train(*options, data={"train": members[:40], "val": members[40:50], "test": members[50:]})
    assert run.record.target == {"level": "node", "kind": "multilabel", "positive": None}
    assert run.metrics["test/micro_f1"] > 0.85
    loaded = hoplab.load(run)
    table = loaded.predict()
    assert (
        table.groupby("graph", sort=False).split.unique().explode().tolist()
        == ["train"] * 40 + ["val"] * 10 + ["test"] * 10
    )
    alone = loaded.predict(members[55])
    np.testing.assert_allclose(alone.p_y0_1, table[table.graph == "55"].p_y0_1, atol=1e-6)
    assert hoplab.load(train(data=members)).predict().groupby("graph").split.nunique().max() == 1


def with_one_changed(**attributes):
    members = paths()
    members[10].update(attributes)
    return members


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (ring(edge_index=ring().edge_index.T), r"\[240, 2\].*Pass edge_index.T"),
        (ring(edge_index=ring().edge_index + 0.5), "holds fractions"),
        (ring(y=NODES[:50] % 3), "y has 50 rows. It needs one for each of the 120 nodes"),
        (ring(y=["a"] * N), "y is a list. Give a tensor of numbers"),
        (ring(y=torch.rand(N) / 0), "infinite"),
        (ring(edge_attr=torch.rand(5, 2)), "edge_attr has 5 rows"),
        (ring(train_mask=NODES[:50] > 3), "shape \\[50\\]. It needs an entry for each of the 120 nodes"),
        (ring(train_mask=NODES + 5), "lists a node outside 0 to 119"),
        (ring(test_mask=NODES > 5), "no training part"),
        (ring(train_mask=NODES < 70, test_mask=NODES > 60), "overlap"),
        (with_one_changed(edge_index=torch.tensor([[5], [0]])), "graph 10 names a node outside its 0 to 4"),
        (with_one_changed(pos=torch.rand(5, 3)), "graphs 0 and 10 has pos"),
        (with_one_changed(x=torch.rand(5, 9)), "differ in width"),
        ({"train": paths(), "holdout": paths()}, "Unknown part of a split 'holdout'"),
        (HeteroData(), "HeteroData.*homogeneous"),
    ],
)
def test_malformed_data_is_refused_with_its_cause(train, data, message):
    with pytest.raises(hoplab.HoplabError, match=message):
        train(data=data)
