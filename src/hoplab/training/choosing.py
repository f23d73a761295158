"""A model and its inputs for a user's own data, from facts about the training part."""

from dataclasses import replace

from hoplab.config.keys import Config
from hoplab.config.targets import locate
from hoplab.data.datamodule import DataModule
from hoplab.data.dataset import Dataset
from hoplab.data.facts import Facts
from hoplab.runs.job import Choice
from hoplab.training.assemble import build_model_spec, build_setup
from hoplab.training.seeding import seed_globally

_AGREEING, _TELLING_LABELS, _TELLING_LINKS = 0.5, 0.2, 0.3
_MANY_FEATURES, _MANY_CLASSES = 100, 256
_LARGE, _DENSE = 1_000_000, 50  # nodes and edges together, and a mean degree


def choose_for(config: Config, source: Dataset) -> Choice:
    task_type = locate(config["task"]["_target_"])
    if source.is_collection and (source.encoding or {}).get("is_molecular"):
        return Choice()  # they have a preset of their own
    seed_globally(config["data"]["seed"])
    setup = replace(build_setup(config, build_model_spec(config["model"])), structure="degree", derived=())
    datamodule = task_type.pose(source, setup)
    facts = Facts.of(datamodule)
    model, preset, reason = _by_rule(task_type.level, facts)
    overrides = [
        f"model={model}",
        f"preset=auto/{preset}",
        *_adaptations(config, datamodule, task_type.level),
    ]
    return Choice(
        overrides,
        f"Chose {' '.join(overrides)}, as {reason} (in training: {facts.describe()}). "
        "To choose yourself, name a model, or add search=auto.",
    )


def _by_rule(level: str, facts: Facts) -> tuple[str, str, str]:
    """The model, its preset and the reason."""
    telling, agree = facts.telling or 0, (facts.homophily or 0) >= _AGREEING
    if level == "graph":
        return "sage", "graphs", "a graph's label may rest on its shape or on its nodes"
    if level == "link":
        if telling >= _TELLING_LINKS:
            return "gcn", "similar", "linked nodes have like features"
        return "gcn", "popular", "the edges tell more about links than the features do"
    if facts.nodes + facts.edges > _LARGE:
        return "sage", "large", "the graph is large"
    if level == "edge":
        return "sage", "edges", "an edge's label rests on its two ends and their other edges"
    if agree and telling >= _TELLING_LABELS and facts.features >= _MANY_FEATURES and not facts.is_directed:
        return "gcn", "smooth", "neighbours agree and many features tell"
    if facts.features >= _MANY_FEATURES:
        return "sage", "shallow", "there are many features to keep apart from the neighbours'"
    if not facts.features and (agree or facts.edges > _DENSE * facts.nodes):
        return "sage", "shallow", "the labels nearby are what there is to go by"
    return "sage", "deep", "few features leave much to the structure"


def _adaptations(config: Config, datamodule: DataModule, level: str) -> list[str]:
    """To what the user has asked for, and to what the labels allow."""
    data, target = config["data"], datamodule.target
    overrides = [f"model.num_layers={len(data['fanout'])}"] if data["fanout"] else []
    if level in ("graph", "link"):
        return overrides
    assert target is not None
    is_spreadable = datamodule.dataset.known_labels is not None and target.width <= _MANY_CLASSES
    if data["fanout"] or data["batch_size"]:
        overrides.append("data.derived=[structure]")
    elif config["task"].get("consistency") or not is_spreadable:  # an epoch then has one step
        overrides += ["data.derived=[structure]", "trainer.max_epochs=500", "early_stopping.patience=100"]
    return overrides
