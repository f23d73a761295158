"""Gradient-boosted trees on features, structural features and neighbours' means."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hoplab.data.datamodule import DataModule
from hoplab.data.dataset import Dataset
from hoplab.data.links import LinkSplit
from hoplab.data.selection import select_edges
from hoplab.data.targets import ClassTarget, MultiLabelTarget, Target, is_known
from hoplab.errors import HoplabError
from hoplab.models.baseline import Baseline, Scorer, labelled_pairs, with_negatives
from hoplab.models.tabular import Tabulation, fit_columns
from hoplab.models.trees import as_forest, forest_outputs

_MOST_CLASSES = 200  # each round has a tree for each
_UNSEEN_LOGIT = -30.0
_SHARE_OF_HIDDEN_LINKS = 0.2
_ROWS_PER_LEAF, _FEWEST_LEAVES = 20, 8


class Boosting(Baseline):
    """scikit-learn's `HistGradientBoosting` models, one for each label column, with those options."""

    levels = ("node", "edge", "graph", "link")
    edge_inputs = ("edge_weight",)

    def __init__(
        self,
        max_iter: int = 300,
        learning_rate: float = 0.1,
        max_leaf_nodes: int = 15,
        l2_regularization: float = 1.0,
        max_features: float = 0.3,
    ) -> None:
        super().__init__()
        self.options = {
            "max_iter": max_iter,
            "learning_rate": learning_rate,
            "max_leaf_nodes": max_leaf_nodes,
            "l2_regularization": l2_regularization,
            "max_features": float(max_features),
        }

    def fit(self, datamodule: DataModule, seed: int) -> None:
        dataset, split, target = datamodule.dataset, datamodule.split, datamodule.target
        columns = fit_columns(dataset, split.train, seed)
        table = Tabulation(dataset, columns)
        if isinstance(split, LinkSplit):
            pairs, y = labelled_pairs(split.val, split.val_negatives)
            train, val = _training_pairs(dataset, split, columns, seed), (table.pair_rows(pairs), y)
            self.fitted = columns | {"columns": [self._fit_column(train, val, seed)]}
            return
        assert target is not None and datamodule.labels is not None
        if max(target.class_counts) > _MOST_CLASSES:
            raise HoplabError(f"model=boosting takes up to {_MOST_CLASSES} classes. Choose another model.")
        rows = table.training_rows(split.train), table.rows(split.val)
        labels = datamodule.labels if target.kind == "regression" else dataset.data.y
        fits = []
        for n, y in enumerate(labels.reshape(len(labels), -1).T):
            train, val = (
                (part[is_known(y[items])], y[items][is_known(y[items])])
                for part, items in zip(rows, (split.train, split.val), strict=True)
            )
            fits.append(self._fit_column(train, val, seed, _class_weights(target, n)))
        self.fitted = columns | {"columns": fits}

    def scorer(self, dataset: Dataset, target: Target | None) -> Scorer:
        table, fits = Tabulation(dataset, self.fitted), self.fitted["columns"]
        if target is None:
            return lambda pairs: _column_outputs(fits[0], table.pair_rows(pairs), 2).diff(dim=1)[:, 0]

        def score(items: Tensor) -> Tensor:
            rows = table.rows(items)
            parts = [_column_outputs(fit, rows, n) for fit, n in zip(fits, target.class_counts, strict=True)]
            return torch.cat(
                [part.diff(dim=1) for part in parts] if target.kind == "multilabel" else parts, 1
            ).float()

        return score

    def _fit_column(
        self,
        train: tuple[Tensor, Tensor],
        val: tuple[Tensor, Tensor],
        seed: int,
        weights: Tensor | None = None,
    ) -> dict[str, Any]:
        """Rounds are added until ten in a row do not lower the validation loss."""
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
        from threadpoolctl import threadpool_limits

        (rows, y), is_number = train, train[1].is_floating_point()
        classes = None if is_number else y.unique()
        if classes is not None and len(classes) < 2:
            return {"classes": classes, "forest": None}
        val = val if classes is None else (val[0][seen := torch.isin(val[1], classes)], val[1][seen])
        model = (HistGradientBoostingRegressor if is_number else HistGradientBoostingClassifier)(
            **self.options,
            min_samples_leaf=max(1, min(_ROWS_PER_LEAF, len(y) // _FEWEST_LEAVES)),
            early_stopping=len(val[1]) > 0,
            random_state=seed % 2**32,
        )
        given = {"X_val": val[0].numpy(), "y_val": val[1].numpy()} if len(val[1]) else {}
        with threadpool_limits(torch.get_num_threads(), "openmp"):
            model.fit(rows.numpy(), y.numpy(), None if weights is None else weights[y].numpy(), **given)
        return {"classes": classes, "forest": as_forest(model)}


def _training_pairs(
    dataset: Dataset, split: LinkSplit, columns: dict[str, Any], seed: int
) -> tuple[Tensor, Tensor]:
    """A held-out link is not in the graph, so the links to learn from are taken out of it too."""
    rng, count, size = np.random.default_rng(seed), split.train.shape[1], dataset.num_nodes
    links = split.train[:, rng.permutation(count)[: max(1, int(count * _SHARE_OF_HIDDEN_LINKS))]]
    low, high = dataset.data.edge_index.aminmax(dim=0)
    rest = select_edges(dataset.data, ~torch.isin(low * size + high, links[0] * size + links[1]))
    pairs, y = with_negatives(links, split, rng)
    return Tabulation(replace(dataset, data=rest), columns).pair_rows(pairs), y


def _class_weights(target: Target, column: int) -> Tensor | None:
    if isinstance(target, MultiLabelTarget) and target.weights is not None:
        return torch.tensor([1, target.weights[column]])
    return target.weights[column] if isinstance(target, ClassTarget) and target.weights else None


def _column_outputs(fit: dict[str, Any], rows: Tensor, count: int) -> Tensor:
    """A value, or a logit for each of `count` classes, some of which training may have lacked."""
    classes, forest = fit["classes"], fit["forest"]
    if classes is None:
        return forest_outputs(forest, rows)
    logits = torch.full((len(rows), count), _UNSEEN_LOGIT, dtype=torch.float64).index_fill_(1, classes, 0)
    if forest:  # of two classes, only the second has trees
        logits[:, classes[-len(forest["initial"]) :]] = forest_outputs(forest, rows)
    return logits
