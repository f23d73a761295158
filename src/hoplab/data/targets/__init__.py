"""What labels mean: classes, several yes-or-no labels, or numbers."""

from hoplab.data.targets.classes import ClassTarget
from hoplab.data.targets.multilabel import MultiLabelTarget
from hoplab.data.targets.regression import RegressionTarget
from hoplab.data.targets.target import UNLABELLED, Target, is_known

TARGETS: dict[str, type[Target]] = {
    target.kind: target for target in (ClassTarget, MultiLabelTarget, RegressionTarget)
}

__all__ = [
    "TARGETS",
    "UNLABELLED",
    "ClassTarget",
    "MultiLabelTarget",
    "RegressionTarget",
    "Target",
    "is_known",
]
