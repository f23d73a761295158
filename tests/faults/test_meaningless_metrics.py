"""A metric that cannot mean anything is left out, and the run says so."""

import pytest
import torch
from graphs import ring
from sklearn import metrics

from hoplab.data.targets import ClassTarget, MultiLabelTarget
from hoplab.errors import HoplabError


def test_hits_need_as_many_negatives(train):
    record = train("task=link", data=ring(400)).record
    assert (record.split["val"], record.split["test"]) == (20, 40)
    assert [name for name in record.metrics if "hits" in name] == [
        f"{stage}/hits@{k}" for stage in ("val", "test") for k in (10, 20)
    ]
    assert "Left out of test: hits@50, hits@100, which any model meets among 40 negatives." in record.notes


@pytest.mark.parametrize("monitor", ["null", "val/loss"])
def test_a_headline_that_means_nothing_is_refused(train, monitor):
    with pytest.raises(HoplabError, match=r"val/hits@50 is undefined.*20 negatives.*task.metric=auroc"):
        train("task=link", "task.metric=hits@50", f"early_stopping.monitor={monitor}", data=ring(400))


@pytest.mark.parametrize("kind", [ClassTarget, MultiLabelTarget])
def test_a_column_with_one_class_is_in_no_mean(kind):
    generator = torch.Generator().manual_seed(0)
    y = torch.stack([torch.randint(2, (50,), generator=generator), torch.ones(50).long()], dim=1)
    target = kind({"mixed": ["no", "yes"], "always": ["no", "yes"]}).fit(y, torch.arange(50), None, None)
    outputs = torch.randn(50, target.width, generator=generator)
    predicted = target.by_column(outputs)[0].argmax(1)
    scores = target.scores(outputs, target.encode(y))
    assert scores["acc"] == pytest.approx(metrics.accuracy_score(y[:, 0], predicted))
    assert target.undefined_metrics(y) == ["all metrics of 'always', with one class in all the data"]


def test_a_column_with_one_class_among_the_test_items_is_named(train):
    nodes = torch.arange(120)
    masks = {"train_mask": nodes < 60, "val_mask": (nodes >= 60) & (nodes < 90), "test_mask": nodes >= 90}
    y = torch.stack([nodes % 2, (nodes % 3 == 0) & (nodes < 90)], dim=1).float()
    notes = train("task.target=multilabel", data=ring(y=y, **masks)).record.notes
    assert any(note.startswith("Left out of test: auroc and ap of") for note in notes)
    assert not any(note.startswith("Left out of val") for note in notes)


def test_many_classes_need_no_square_of_them():
    y = torch.arange(0, 300_000, 10_000)
    target = ClassTarget.numbered(300_000).fit(y, torch.arange(30), None, None)
    outputs = torch.nn.functional.one_hot(y.masked_fill(y < 100_000, 1), 300_000).float()
    assert target.confusion(outputs, y) is None
    assert target.scores(outputs, y)["f1"] == pytest.approx(
        metrics.f1_score(y, outputs.argmax(1), average="macro")
    )
