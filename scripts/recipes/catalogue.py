"""Each recipe's protocol, the published figure beside it, and the score that it aims for."""

from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Protocol:
    name: str
    overrides: tuple[str, ...]


@dataclass(frozen=True)
class Within:
    figure: float
    margin: float

    def is_met_by(self, score: float) -> bool:
        return round(abs(score - self.figure), 2) <= self.margin

    def __str__(self) -> str:
        return f"{self.figure - self.margin:.1f} to {self.figure + self.margin:.1f}"


@dataclass(frozen=True)
class Above:
    figure: float

    def is_met_by(self, score: float) -> bool:
        return score > self.figure

    def __str__(self) -> str:
        return f"above {self.figure:.1f}"


@dataclass(frozen=True)
class Recipe:
    name: str
    protocol: Protocol
    published: float
    target: Within | Above

    @property
    def path(self) -> Path:
        return ROOT / "conf" / "experiment" / f"{self.name}.yaml"

    @property
    def arguments(self) -> list[str]:
        """What follows `hoplab train`."""
        return ["-m", f"experiment={self.name}", *self.protocol.overrides]


# Settings were chosen on seeds below 100.
_FRESH_SEEDS = "seed=range(100,110)"
PUBLIC = Protocol("public", (_FRESH_SEEDS,))
LINKS = Protocol("links", (_FRESH_SEEDS,))
OFFICIAL = Protocol("official", ("data.fold=range(3)", "seed=100"))
FOLDS = Protocol("folds", ("data.fold=range(10)",))
NESTED = Protocol(
    "nested",
    (
        *FOLDS.overrides,
        *("search=custom", "search.per_fold=true", "search.trials=4", "search.seeds=1"),
        *("search.final_seeds=2", "task.pooling=mean,sum,max", "model.num_layers=range(1,4)"),
    ),
)

_CITATION = ("cora", "citeseer", "pubmed")
_GCN, _GAT, _SAGE = (81.5, 70.3, 79.0), (83.0, 72.5, 79.0), (83.3, 71.1, 78.3)


def _on_public_splits(prefix: str, figures: tuple[float, ...], margin: float | None = None) -> list[Recipe]:
    return [
        Recipe(f"{prefix}{data}", PUBLIC, figure, Within(figure, margin) if margin else Above(figure))
        for data, figure in zip(_CITATION, figures, strict=True)
    ]


RECIPES = [
    *_on_public_splits("paper/gcn-", _GCN, margin=0.7),
    *_on_public_splits("paper/gat-", _GAT, margin=1.0),
    *_on_public_splits("tuned/gcn-", _GCN),
    *_on_public_splits("tuned/gat-", _GAT),
    *_on_public_splits("tuned/sage-", _SAGE),
    *_on_public_splits("best/", (85.1, 75.1, 82.4)),
    Recipe("link/cora", LINKS, 91.4, Above(96)),
    Recipe("link/citeseer", LINKS, 90.8, Above(97)),
    Recipe("link/pubmed", LINKS, 96.4, Above(98)),
    Recipe("graph/proteins", NESTED, 75.8, Above(75.8)),
    Recipe("graph/nci1", FOLDS, 80.0, Above(80.0)),
    Recipe("graph/imdb-binary", NESTED, 71.2, Above(71.2)),
    Recipe("paper/gcn-minesweeper", OFFICIAL, 97.9, Within(97.9, 0.5)),
]
