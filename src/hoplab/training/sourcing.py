"""A job's data: from the source that its config names, or from the run that it continues."""

import json
from dataclasses import fields
from functools import lru_cache
from importlib import import_module
from pathlib import Path

from hoplab.config.keys import SHIPPED_MODULES, Config
from hoplab.config.targets import locate
from hoplab.data.dataset import Dataset
from hoplab.data.datasets.sources import as_dataset, load_dataset
from hoplab.data.splits import SplitPlan
from hoplab.data.stored import read_stored_dataset
from hoplab.data.tables.given_frames import frames_in
from hoplab.data.tables.table_options import FILE_KEYS, path_and_part
from hoplab.errors import HoplabError
from hoplab.runs.integrity import data_file
from hoplab.runs.job import Job
from hoplab.runs.record import Record, read_stored_record
from hoplab.training.objects import options_of

SPLIT_KEYS = tuple(entry.name for entry in fields(SplitPlan))
SETUP_KEYS = ("normalize", "structure", "derived", "extra_features", "edge_weight")
# The keys under `data` that hoplab reads. The others go to the source.
_OWN_KEYS = (
    *SPLIT_KEYS,
    *SETUP_KEYS,
    *("pre_transform", "transform", "split_file", "batch_size", "fanout", "use_stored"),
)
_TABLE_SOURCES = ("hoplab.data.tables.user_files.files", "hoplab.data.tables.user_files.smiles")
_STORED_NOTE = "The run goes on with the copy of the data that it stored."


def load_source(job: Job) -> Dataset:
    data, kind = job.config["data"], job.config["task"]["target"]
    if job.config.get("resume") and not _reads_again(job):
        folder = Path(job.config["resume"])
        dataset = data_of_run(folder, read_stored_record(folder), job.config)
        return (
            dataset if dataset.is_shipped or _STORED_NOTE in dataset.notes else dataset.noting(_STORED_NOTE)
        )
    source = {key: value for key, value in data.items() if key not in _OWN_KEYS}
    if job.data is not None:
        takes_options = source["_target_"].endswith("in_python") or frames_in(job.data)
        dataset = as_dataset(job.data, options_of(source) if takes_options else None, kind)
    else:
        # Only a sweep keeps data in memory: a notebook must see a file that was edited between two runs.
        dataset = _load_once(json.dumps(source), kind) if job.in_sweep else _load(source, kind)
    if split_file := data.get("split_file"):
        from hoplab.data.tables.folds import with_folds  # DuckDB and pandas take a second to import

        return with_folds(dataset, Path(str(split_file)).expanduser())
    return dataset


def data_of_run(folder: Path, record: Record, config: Config) -> Dataset:
    """The stored copy, or a named set. Nothing is fetched from an address that a run names, or built."""
    if path := data_file(folder, record):
        return read_stored_dataset(path)
    data = config["data"]
    module, _, name = str(data["_target_"]).rpartition(".")
    found = vars(import_module(module)).get(name) if module in SHIPPED_MODULES else None
    if getattr(found, "__module__", "") != module or name.startswith("_") or data.get("split_file"):
        raise HoplabError(f"{folder} has lost its data-*.npz file. Copy the whole folder.")
    options = {
        key: value for key, value in data.items() if key != "url" and not isinstance(value, dict | list)
    }
    return load_source(Job({"data": options, "task": config["task"]}))


def _reads_again(job: Job) -> bool:
    """A resumed run reads its source where it safely can, so that a change there is noticed."""
    data = job.config["data"]
    if data.get("use_stored"):
        return False
    if job.data is not None:
        return True
    if data["_target_"] in _TABLE_SOURCES:
        named = [str(data[key]) for key in (*FILE_KEYS, "split_file") if data.get(key)]
        return any(map(data.get, FILE_KEYS)) and all(path_and_part(name)[0].exists() for name in named)
    return job.is_trusted and not data["_target_"].endswith("in_python")


def _load(source: Config, kind: str | None) -> Dataset:
    return load_dataset(locate(source["_target_"]), source["name"], options_of(source), kind)


@lru_cache(maxsize=4)
def _load_once(source: str, kind: str | None) -> Dataset:
    return _load(json.loads(source), kind)
