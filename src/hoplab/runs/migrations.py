"""Reading the records and configs of earlier formats as today's."""

import copy
import re
from typing import Any

from hoplab.config.keys import SHIPPED_MODULES, Config

_MOVED = [
    (r"hoplab\.data\.files\.sources\.", "hoplab.data.tables.user_files."),
    (r"hoplab\.data\.(?=(named|ogb|digits|generated\w*|sources)\.)", "hoplab.data.datasets."),
    (r"hoplab\.(models|tasks)\.\w+\.", r"hoplab.\1."),
]
_LEVELS = {f"hoplab.tasks.{level.capitalize()}Task": level for level in ("node", "graph", "link", "embed")}


def migrate_config(config: Config, stored_format: int) -> Config:
    """Keys that format 1 lacked get the values that give its behaviour."""
    if stored_format > 1:
        return config
    config = copy.deepcopy(config) | {"init_from": None, "baselines": True}
    model, data, task = (config.setdefault(section, {}) for section in ("model", "data", "task"))
    for section in (model, data, task):
        for key in section.keys() & {"_target_", "stack"}:
            for old, new in _MOVED:
                section[key] = re.sub(f"^{old}", new, section[key])
    if not model.get("_target_", "hoplab.").startswith("hoplab."):
        model.setdefault("stack", "hoplab.models.Encoder")
    data.update(derived=[], extra_features=[], edge_weight=False)
    if data.get("split_file") or data.get("_target_", "").rpartition(".")[0] not in SHIPPED_MODULES:
        data["use_stored"] = True  # the same files or tensors may be read otherwise today
    task.update(target="class", positive="last", class_weight=None, extra_losses={}, extra_metrics={})
    if _LEVELS.get(task.get("_target_")) in ("link", "embed"):
        task.update(target=None, positive=None)
    if _LEVELS.get(task.get("_target_")) == "link":
        task["common_neighbours"] = False
    config.setdefault("early_stopping", {})["mode"] = None
    if config.get("scheduler"):
        config["scheduler"]["interval"] = "epoch"
    return config


def migrate_record(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format"] > 1:
        return stored
    config = migrate_config(stored["config"], stored["format"])
    level = _LEVELS.get(config["task"].get("_target_"))
    classes = (stored.get("confusion") or {}).get("classes") or []
    is_supervised = level in ("node", "graph")
    target = {
        "level": level,
        "kind": "class" if is_supervised else None,
        "positive": classes[1] if is_supervised and len(classes) == 2 else None,
    }
    return stored | {"format": 2, "config": config, "target": target}
