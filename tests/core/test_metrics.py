import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn import metrics

from hoplab.data.metrics import ranking_scores
from hoplab.data.targets import ClassTarget

# Few distinct values make ties, and the large ones would all become 1.0 under a sigmoid.
scores = st.sampled_from([-1e30, -25.0, -20.0, -1.0, 0.0, 0.5, 20.0, 21.0, 22.0, 1e4, 1e30])
labelled = st.lists(st.tuples(scores, st.integers(0, 1)), min_size=2, max_size=40).filter(
    lambda rows: len({label for _, label in rows}) == 2
)


def classes(count, y):
    return ClassTarget.numbered(count).fit(y, torch.arange(len(y)), "last", None)


@given(rows=labelled)
def test_link_metrics_equal_scikit_learns_and_mean_ranks(rows):
    logits, y = map(torch.tensor, zip(*rows, strict=True))
    ours = ranking_scores(logits, y, [1, 3])
    negatives = logits[y == 0].numpy()
    ranks = np.array([rankdata(-np.append(negatives, score))[-1] for score in logits[y == 1].numpy()])
    assert ours["auroc"] == pytest.approx(metrics.roc_auc_score(y, logits))
    assert ours["ap"] == pytest.approx(metrics.average_precision_score(y, logits))
    assert ours["mrr"] == pytest.approx((1 / ranks).mean())
    assert ours["hits@1"] == pytest.approx((ranks <= 1).mean())
    assert ours.get("hits@3") == (pytest.approx((ranks <= 3).mean()) if len(negatives) >= 3 else None)


@given(rows=labelled)
def test_two_classes_get_auroc_and_ap(rows):
    margin, y = map(torch.tensor, zip(*rows, strict=True))
    ours = classes(2, y).scores(torch.stack([torch.zeros_like(margin), margin], 1), y)
    assert ours["auroc"] == pytest.approx(metrics.roc_auc_score(y, margin))
    assert ours["ap"] == pytest.approx(metrics.average_precision_score(y, margin))


@given(rows=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=40))
def test_accuracy_is_micro_and_f1_is_macro(rows):
    predicted, y = map(torch.tensor, zip(*rows, strict=True))
    target, logits = classes(6, y), F.one_hot(predicted, 6).float()
    ours = target.scores(logits, y)
    assert ours["acc"] == pytest.approx(metrics.accuracy_score(y, predicted))
    assert ours["f1"] == pytest.approx(metrics.f1_score(y, predicted, average="macro"))
    assert (
        target.confusion(logits, y).tolist()
        == metrics.confusion_matrix(y, predicted, labels=range(6)).tolist()
    )


def test_auroc_of_one_class_is_absent_and_not_zero():
    y = torch.ones(4, dtype=torch.long)
    assert set(classes(2, y).scores(torch.randn(4, 2), y)) == {"acc", "f1"}
