"""The ways to colour a run's nodes or graphs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hoplab.data.targets import UNLABELLED
from hoplab.errors import HoplabError
from hoplab.inference.clusters import find_clusters
from hoplab.inference.known_labels import LabelColumn
from hoplab.inference.trained import Trained
from hoplab.viz.plot_data import Category, Colouring

# The styles are the palette's blue and vermilion.
_OUTCOMES = [
    Category("right", 0),
    Category("wrong", 4),
    Category("trained on", None),
    Category("no label", None),
]


@dataclass(eq=False)
class Colourings:
    """Each is computed only if it is asked for."""

    run: Trained
    column: LabelColumn
    points: np.ndarray
    k: int | None
    seed: int

    @property
    def available(self) -> list[str]:
        has_labels = bool((self.column.y != UNLABELLED).any())
        classifies = self.run.task.level in ("node", "graph")
        found = {"class": has_labels, "prediction": classifies, "error": has_labels and classifies}
        found["error"] &= self.column.bounds is None
        return [name for name, is_there in found.items() if is_there] + ["cluster"]

    def by(self, name: str) -> Colouring:
        if name not in self.available:
            need = (
                "labels" if name == "class" else "a classifier" + (" and labels" if name == "error" else "")
            )
            raise HoplabError(f"Colouring by {name} needs {need}. Choose from: {', '.join(self.available)}.")
        if name == "error":
            return Colouring(name, _OUTCOMES, self._outcomes())
        if name == "cluster":
            clusters, _ = find_clusters(self.points, self.k, seed=self.seed)
            return Colouring.of_classes(name, [str(n) for n in range(clusters.max() + 1)], clusters, clusters)
        y = self.column.y if name == "class" else self._predicted
        # A class keeps its colour from one colouring to the other.
        ranked_by = self.column.y if "class" in self.available else y
        return Colouring.of_classes(name, self.column.classes, y, ranked_by)

    @cached_property
    def _predicted(self) -> np.ndarray:
        assert self.run.training.target is not None
        return self.column.predicted(self.run.training.target.by_column(self.run.embeddings("output")))

    def _outcomes(self) -> np.ndarray:
        is_trained_on = np.zeros(len(self.points), dtype=bool)
        if self.run.has_own_data:
            is_trained_on[self.run.training.split.train.numpy()] = True
        y = self.column.y
        return np.select([y == UNLABELLED, is_trained_on, self._predicted != y], [3, 2, 1], default=0)
