"""How labels are read, and each target's loss and metrics against independent references."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from graphs import paths, ring
from hypothesis import given
from hypothesis import strategies as st
from runs_on_disk import history, weights
from sklearn import metrics

import hoplab
from hoplab.data.convert import from_pyg
from hoplab.data.targets import ClassTarget, MultiLabelTarget, RegressionTarget
from hoplab.data.targets.guessing import is_measure
from hoplab.errors import HoplabError

NODES = torch.arange(120)
ALL = torch.arange(40)
seeds = st.integers(0, 999).map(lambda seed: torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(
    ("y", "kind", "width"),
    [
        (NODES % 3, "class", 3),
        ((NODES % 3).float()[:, None], "class", 3),
        (NODES % 2 == 0, "class", 2),
        (NODES % 2 * 2 - 1, "class", 2),
        (NODES % 4 - 1, "class", 3),
        (F.one_hot(NODES % 5).float(), "class", 5),
        (torch.stack([NODES % 2, NODES % 3], 1), "class", 5),
        (torch.stack([NODES % 2, NODES % 3 - 1], 1), "multilabel", 2),
        (NODES / 7, "regression", 1),
        (NODES.float() * 3, "regression", 1),
        (NODES % 21 - 10, "regression", 1),
        (torch.stack([NODES / 7, NODES % 2], 1), "regression", 2),
    ],
)
def test_the_kind_is_read_from_a_tensor(y, kind, width):
    target = from_pyg(ring(y=y)).target
    assert (target.kind, target.width) == (kind, width)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 3, 4, 5], False),
        ([0.5, 1, 1.5], True),
        (range(-10, 11), True),
        (range(40), False),
        (range(18, 90), True),
    ],
)
def test_a_column_of_numbers_holds_amounts_or_codes(values, expected):
    assert is_measure(np.tile(np.array(values, dtype=float), 5)) == expected


def test_a_vector_for_each_graph_is_one_row():
    dataset = from_pyg(paths(y=lambda graph: graph.x[0, :2]))
    assert (dataset.level, dataset.data.y.shape) == ("graph", (60, 2))


def test_task_target_overrides_the_guess_and_loses_no_value(train):
    ratings = NODES % 3 - 1
    table = hoplab.load(train("task.target=regression", data=ring(y=ratings))).predict()
    assert table.label.tolist() == ratings.tolist()
    run = hoplab.load(train("task.target=class", data=ring(y=NODES % 3 / 2)))
    assert run.class_names == ["0", "0.5", "1"]
    assert run.evaluate(ring(y=NODES % 3 / 2))["all"]["count"] == 120
    assert "test/rmse" in train("task.target=regression", "data.fractions=[0.6,0.2,0.2]").metrics
    assert "test/micro_f1" in train("task.target=multilabel", data=ring(y=F.one_hot(NODES % 3))).metrics


@given(seeds)
def test_regression_equals_scikit_learn_in_the_users_units(generator):
    y = torch.randn(40, 2, generator=generator).double() * torch.tensor([1e3, 1e-2]) + 5e4
    y[::5, 0] = torch.nan
    outputs, target = torch.randn(40, 2, generator=generator), RegressionTarget({"a": [], "b": []})
    target = target.fit(y, ALL[:20], None, None)
    mean, scale = np.nanmean(y[:20], 0), np.nanstd(y[:20], 0)
    pairs = [
        (y[rows, n], outputs[rows, n].double() * scale[n] + mean[n]) for n, rows in enumerate(~y.isnan().T)
    ]
    references = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    expected = {
        name: np.mean([score(a.numpy(), b.numpy()) for a, b in pairs]) for name, score in references.items()
    }
    assert target.scores(outputs, target.encode(y)) == pytest.approx(expected, rel=1e-5)
    squares = sum((((a - b) / scale[n]) ** 2).sum() for n, (a, b) in enumerate(pairs)) / 2
    assert target.summed_loss(outputs, target.encode(y)).item() == pytest.approx(squares.item(), rel=1e-5)


@given(seeds)
def test_multilabel_equals_scikit_learn_and_skips_missing_labels(generator):
    y, outputs = torch.randint(2, (40, 3), generator=generator), torch.randn(40, 3, generator=generator)
    target = MultiLabelTarget({name: ["0", "1"] for name in "abc"})
    expected = {
        "auroc": metrics.roc_auc_score(y, outputs),
        "ap": metrics.average_precision_score(y, outputs),
        "f1": metrics.f1_score(y, outputs > 0, average="macro"),
        "micro_f1": metrics.f1_score(y, outputs > 0, average="micro"),
        "acc": 1 - metrics.hamming_loss(y, outputs > 0),
    }
    padded = torch.cat([outputs, outputs[:5]]), target.encode(torch.cat([y, torch.full((5, 3), -1)]))
    assert target.scores(*padded) == pytest.approx(expected)
    torch.testing.assert_close(
        target.summed_loss(*padded) / 40, F.binary_cross_entropy_with_logits(outputs, y.float())
    )
    balanced = target.fit(y, ALL, None, "balanced")
    reference = F.binary_cross_entropy_with_logits(outputs, y.float(), pos_weight=(1 - y).sum(0) / y.sum(0))
    torch.testing.assert_close(balanced.summed_loss(*padded) / 40, reference)


@given(seeds, st.sampled_from(["balanced", [1, 5, 0.5]]))
def test_class_weights_give_torchs_weighted_mean(generator, weight):
    y, outputs = torch.randint(3, (40,), generator=generator), torch.randn(40, 3, generator=generator)
    target = ClassTarget.numbered(3).fit(y, ALL, None, weight)
    reference = 1 / y.bincount(minlength=3).clamp(min=1) if weight == "balanced" else torch.tensor(weight)
    torch.testing.assert_close(target.summed_loss(outputs, y) / 40, F.cross_entropy(outputs, y, reference))


@pytest.mark.parametrize(
    ("classes", "options", "positive"),
    [(2, [], "0"), (2, ["task.positive=1"], "1"), (3, ["task.positive=2"], "2")],
)
def test_ap_is_about_the_rarer_class_or_the_one_that_is_named(train, capsys, classes, options, positive):
    run = train(*options, data=ring(y=(NODES % 5).clamp(max=classes - 1)))
    table = hoplab.load(run).predict().query("split == 'test'")
    expected = metrics.average_precision_score(table.label == positive, table[f"p_{positive}"])
    assert run.metrics["test/ap"] == pytest.approx(expected) and run.record.target["positive"] == positive
    assert f"auroc and ap are about '{positive}'" in capsys.readouterr().out


def test_held_out_values_change_no_weight_and_units_change_no_fit(train):
    y, masks = (
        ring().x.sum(1),
        {"train_mask": NODES < 70, "val_mask": NODES >= 100, "test_mask": NODES[70:100]},
    )
    plain = train(data=ring(y=y, **masks))
    spoilt = train(data=ring(y=y.index_fill(0, NODES[70:100], 1e6), **masks))
    torch.testing.assert_close(weights(plain.folder), weights(spoilt.folder), rtol=0, atol=0)
    scaled = train(data=ring(y=1000 * y.double() + 1e6, **masks))
    assert scaled.metrics["test/rmse"] == pytest.approx(1000 * plain.metrics["test/rmse"], rel=1e-3)
    assert plain.metrics["val/rmse"] == min(row["val/rmse"] for row in history(plain.folder))


def test_an_edges_direction_counts(train):
    generator = torch.Generator().manual_seed(0)
    x, edges = torch.randn(60, 2, generator=generator), torch.randint(60, (2, 900), generator=generator)
    data = ring(60, x=x, edge_index=edges, edge_label=x[edges[0], 0] - x[edges[1], 0])
    del data.y
    run = train("trainer.max_epochs=60", data=data)
    assert run.record.target["level"] == "edge" and run.metrics["test/r2"] > 0.9
    low, high = x[:, 0].argmin().item(), x[:, 0].argmax().item()
    there, back = hoplab.load(run).predict(pairs=[(low, high), (high, low)]).prediction
    assert there < -2 and back > 2


def test_both_directions_of_an_undirected_edge_share_a_stage(train):
    labels = (torch.arange(120) % 2).repeat(2)
    table = hoplab.load(train(data=ring(y=labels))).predict()
    assert table.split[:120].tolist() == table.split[120:].tolist()
    assert table.split.value_counts().tolist() == [144, 48, 48]


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ("task.positive=9", NODES % 2, "Unknown task.positive '9'"),
        ("task.class_weight=[1,2]", NODES % 3, "2 entries, and there are 3 classes"),
        ("task.class_weight=balanced", NODES / 7, "these labels are numbers"),
        ("task.target=multilabel", NODES % 3, "columns of 0 and 1"),
        ("task.target=ranks", NODES % 3, "one of class, multilabel, regression"),
        ("data.labels_per_class=3", NODES / 7, "column of classes"),
        ("task.consistency=1", NODES / 7, "needs classes"),
        ("task=edge", NODES % 3, "does not give each edge"),
    ],
)
def test_options_that_do_not_fit_the_labels_are_refused(train, options, y, message):
    with pytest.raises(HoplabError, match=message):
        train(options, data=ring(y=y))
