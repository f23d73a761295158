"""Whether a run beat its baselines on validation, and what to try if not."""

from hoplab.runs.record import Record

# For each baseline: how a network gets to read what it reads, and the same as a run.
_DERIVING = "'data.derived=[structure,labels]'"
_FOR_LINKS = {
    "common_neighbours": ("task.common_neighbours=true", "model=heuristic model.score=common_neighbours"),
    "adamic_adar": ("task.common_neighbours=true", "model=heuristic"),
}
_REMEDIES = {"labelprop": (_DERIVING, "model=labelprop"), **_FOR_LINKS}


def verdict(record: Record) -> str | None:
    """A tie with a baseline that reads nothing is a loss too."""
    key, sign = f"val/{record.metric}", record.info(record.metric).sign
    rivals = {name: sign * row[key] for name, row in record.baselines.items() if key in row}
    if key not in record.metrics or not rivals:
        return None
    best, own = max(rivals, key=rivals.__getitem__), sign * record.metrics[key]
    if own > rivals[best] or (own == rivals[best] and best in _REMEDIES):
        return None
    data, task = record.config["data"], record.config["task"]
    # Labels can be inputs where they can be propagated, and the graph is not sampled.
    can_spread = "labelprop" in rivals and not (data["fanout"] or data["batch_size"])
    can_read_it = record.parameters and (can_spread or best in _FOR_LINKS)
    has_read_it = "labels" in data.get("derived", ()) or task.get("common_neighbours")
    as_input, as_run = _REMEDIES.get(best, (_DERIVING, "model=boosting"))
    remedy = as_input if can_read_it and not has_read_it else as_run
    if remedy == f"model={record.config['model']['name']}":
        remedy = "other features"
    how = f"loses to {best}" if best in _REMEDIES else f"does no better than the {best}"
    return f"On {key}, this model {how}. Try {remedy}, or search=auto."
