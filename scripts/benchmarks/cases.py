"""The shapes that every side trains."""

from dataclasses import dataclass, field, replace

MODELS = ("gcn", "gat", "sage")
_PYG = "model._target_=torch_geometric.nn."
# Each further layer's overrides. Those with a capital are PyG's own, given as a user would give them.
LAYERS = {
    "gatv2": ["model=gatv2"],
    "gin": ["model=gin"],
    "gn": ["model=gn"],
    "sage-max": ["model=sage", "model.aggr=max"],
    "sage-pool": ["model=sage", "model.aggr=pool", "model.aggr_channels=null"],
    "GCNConv": [f"{_PYG}GCNConv"],
    "GINEConv": [f"{_PYG}GINEConv"],
    "TransformerConv": [f"{_PYG}TransformerConv"],
}


@dataclass(frozen=True)
class Case:
    data: list[str]
    epochs: int
    task: str = "node"
    layers: int = 2
    hidden: int = 64
    hidden_by_model: dict[str, int] = field(default_factory=dict)
    heads: int = 4
    dropout: float = 0.0
    input_dropout: float = 0.0
    attention_dropout: float = 0.0
    is_deep: bool = False  # batch norm, skip connections and a linear head
    batch_size: int | None = None
    fanout: list[int] | None = None
    # Memory is that of a whole process, so each model of such a case gets one.
    measures_memory: bool = False

    def shaped_for(self, model: str) -> "Case":
        return replace(self, hidden=self.hidden_by_model.get(model.lower().removesuffix("conv"), self.hidden))

    def overrides(self, model: str) -> list[str]:
        """The same shape as hoplab's config, with every preset value replaced."""
        values = {
            "task": self.task,
            "model.num_layers": self.layers,
            "model.hidden_channels": self.hidden,
            "model.dropout": self.dropout,
            "model.input_dropout": self.input_dropout,
            "model.norm": "batch" if self.is_deep else "null",
            "model.residual": self.is_deep,
            "model.head": self.is_deep,
            "data.batch_size": self.batch_size,
            "optimizer.lr": LEARNING_RATE,
            "optimizer.weight_decay": 0,
            "trainer.max_epochs": self.epochs,
            "early_stopping.patience": None,
        }
        if self.fanout:
            values["data.fanout"] = self.fanout
        if model in ("gat", "gatv2"):
            values |= {"model.heads": self.heads, "model.attention_dropout": self.attention_dropout}
        if model == "TransformerConv":
            values |= {"+model.heads": self.heads, "+model.output_heads": 1}
        extra = {"graph": ["task.pooling=mean", "task.readout_layers=1"], "link": ["task.decoder=dot"]}
        return [
            *self.data,
            *LAYERS.get(model, [f"model={model}"]),
            "~preset",
            *extra.get(self.task, []),
            *(f"{key}={value}" for key, value in values.items()),
        ]


LEARNING_RATE = 0.01
LINK_CHANNELS = 64
# The last 64 of 96 epochs are timed, which takes in one of hoplab's bursts of 64 rows to W&B.
SHORT_EPOCHS = 96


def _citation(name: str) -> Case:
    rates = {"dropout": 0.5, "input_dropout": 0.5, "attention_dropout": 0.5}
    return Case([f"data={name}"], epochs=SHORT_EPOCHS, hidden_by_model={"gcn": 16}, heads=8, **rates)


def _generated(nodes: int, edges: int, features: int = 128) -> Case:
    sizes = {"num_nodes": nodes, "num_edges": edges, "num_features": features, "num_classes": 40}
    data = [
        "data=generated-nodes",
        "data.fractions=[0.54,0.18,0.28]",
        *(f"data.{k}={v}" for k, v in sizes.items()),
    ]
    return Case(data, epochs=4, layers=3, hidden=128, dropout=0.5, measures_memory=True)


CASES = {
    "cora": _citation("cora"),
    "citeseer": _citation("citeseer"),
    "pubmed": _citation("pubmed"),
    "photo": Case(["data=photo"], epochs=36, heads=8, dropout=0.5),
    "minesweeper": Case(["data=minesweeper"], epochs=24, layers=12, dropout=0.2, is_deep=True),
    "proteins": Case(["data=proteins"], epochs=18, task="graph", layers=3, batch_size=128),
    "nci1": Case(["data=nci1"], epochs=9, task="graph", layers=3, batch_size=128),
    "link-cora": Case(["data=cora", "data.normalize=true"], epochs=SHORT_EPOCHS, task="link", hidden=128),
    "large": _generated(169_343, 2_315_598),
    "dense": _generated(10_000, 2_000_000),
}
SAMPLED = {"large-sampled": replace(CASES["large"], epochs=2, batch_size=1024, fanout=[15, 10, 5])}
# No kernel or threshold was tuned on these. Each is a neighbour of photo, nci1 or large.
HELD_OUT = {
    "photo-90": replace(CASES["photo"], hidden=90, heads=9),
    "imdb-80": replace(
        CASES["nci1"], data=["data=imdb-binary"], epochs=18, hidden=80, heads=5, batch_size=160
    ),
    "large-168": replace(_generated(100_000, 3_000_000, 96), hidden=168, heads=7, measures_memory=False),
}
GENERATED = {
    "small": replace(
        _generated(3_000, 12_000), epochs=SHORT_EPOCHS, layers=2, hidden=64, measures_memory=False
    ),
    "medium": replace(
        _generated(10_000, 100_000, 64), epochs=12, layers=2, hidden=64, dropout=0, measures_memory=False
    ),
    "graphs": replace(CASES["proteins"], data=["data=generated-graphs", "data.num_graphs=2000"], epochs=9),
    "edges": replace(CASES["proteins"], data=["data=generated-edges", "data.num_graphs=2000"], epochs=9),
}
GENERATED["links"] = replace(GENERATED["small"], task="link", dropout=0, hidden=128)
ALL_CASES = CASES | SAMPLED | HELD_OUT | GENERATED | {"cora-64": Case(["data=cora"], epochs=18)}

_SHIPPED_LAYERS = [name for name in LAYERS if name.islower()]
# For each suite: its cases with their models, and the sides.
SUITES = {
    "main": (dict.fromkeys(CASES, MODELS) | {"large-sampled": ["sage"]}, ["PyG", "PyG tuned", "DGL"]),
    "held-out": (dict.fromkeys(HELD_OUT, MODELS), ["PyG tuned", "DGL"]),
    "layers": (dict.fromkeys(["cora-64", "proteins", "medium"], _SHIPPED_LAYERS), ["PyG dense"]),
    "pyg-layers": (
        {name: ["GCNConv", "TransformerConv"] for name in ("cora", "proteins", "medium")}
        | {"edges": ["GINEConv"]},
        ["PyG tuned"],
    ),
    "generated": (dict.fromkeys(["small", "graphs", "links", "large"], MODELS), ["PyG tuned"]),
}
