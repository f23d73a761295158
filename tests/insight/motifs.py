"""How well explanations find the houses of `data=generated-motifs`."""

import pandas as pd
from sklearn.metrics import roc_auc_score


def motif_auroc(run, method="gradients", nodes=None):
    """The mean, over the houses' test nodes, of how well importance for the label picks out a node's house.

    It is taken among all edges in the model's reach, and among the node's own, where distance is no help.
    """
    table = run.predict().query("split == 'test' and label != 'base'")[:nodes]
    scores = []
    for name, label in zip(table.id, table.label, strict=True):
        edges, house = run.explain(node=name, target=label, method=method).edges, name[:-1]
        is_wall = edges.source.str.startswith(house) & edges.target.str.startswith(house)
        is_own = (edges.source == name) | (edges.target == name)
        scores.append(
            {
                "in reach": roc_auc_score(is_wall, edges.importance),
                "own": roc_auc_score(is_wall[is_own], edges.importance[is_own]),
            }
        )
    return pd.DataFrame(scores).mean()
