"""Whether a run beat its baselines on validation, and what to try if not."""

from hoplab.runs.record import Record

# For each baseline: how a network gets to read what it reads, and the same as a run.
_REMEDIES = {
    "labelprop": ("'data.derived=[structure,labels]'", "model=labelprop"),
    "common_neighbours": ("task.common_neighbours=true", "model=heuristic model.score=common_neighbours"),
    "adamic_adar": ("task.common_neighbours=true", "model=heuristic"),
}


def verdict(record: Record) -> str | None:
    """A tie with a baseline that reads nothing is a loss too."""
    key, sign = f"val/{record.metric}", record.info(record.metric).sign
    rivals = {name: sign * row[key] for name, row in record.baselines.items() if key in row}
    if key not in record.metrics or not rivals:
        return None
    best, own = max(rivals, key=rivals.__getitem__), sign * record.metrics[key]
    if best not in _REMEDIES:
        if own > rivals[best]:
            return None
        return f"On {key}, this model does no better than the {best}. Try search=auto, or other features."
    if own >= rivals[best]:
        return None
    as_input, as_run = _REMEDIES[best]
    data, task = record.config["data"], record.config["task"]
    reads_it = "labels" in data["derived"] or task.get("common_neighbours")
    cannot = not record.parameters or (best == "labelprop" and (data["fanout"] or data["batch_size"]))
    remedy = as_run if reads_it or cannot else as_input
    return f"On {key}, this model loses to {best}. Try {remedy}, or search=auto."
