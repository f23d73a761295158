"""Run records made to order, so that a test can say exactly what each run scored."""

import copy
import itertools
import json
from pathlib import Path

from hoplab.compare.collect import StoredRun
from hoplab.runs.record import Record, write_history

CONFIG = {
    "seed": 0,
    "out": "outputs",
    "test": True,
    "model": {"hidden_channels": 64, "dropout": 0.5},
    "data": {"name": "Cora", "fold": 0, "seed": 0},
    "task": {"name": "node"},
    "optimizer": {"_target_": "torch.optim.Adam", "lr": 0.01},
    "wandb": {"mode": "disabled"},
}
PUBLIC = {"kind": "public", "fold": 0, "folds": 1, "train": 140, "val": 500, "test": 1000}
TEN_FOLD = {"kind": "kfold", "folds": 10, "train": 800, "val": 100, "test": 100}
HOSTILE = [
    "</script><img src=x onerror=alert(1)> <b>bold</b> {{ 7 * 7 }} %{x}",
    "[bold red]x[/] [/oops] :smile:",
    "a|b *c* _d_ `e` [f](g) ~~h~~ &amp; ![i](j)",
    r"50% $x^2$ #1 a_b & {c} ~ \input{secret}",
    '=HYPERLINK("x","y")',
    "@SUM(1)",
    "+1",
    "-1+2",
]
_numbers = itertools.count()


def make_record(model="gcn", seed=0, val=0.8, test=0.8, *, data="Cora", fold=None, config=None, **fields):
    """A finished run on a public split, or on one of ten folds. `config` sets dotted keys."""
    nested = copy.deepcopy(CONFIG)
    given = {"seed": seed, "model.name": model, "data.name": data, "data.fold": fold or 0}
    given["model._target_"] = f"hoplab.models.{model.upper()}"
    for key, value in (given | (config or {})).items():
        *parents, leaf = key.split(".")
        section = nested
        for parent in parents:
            section = section.setdefault(parent, {})
        section[leaf] = value
    split = PUBLIC if fold is None else TEN_FOLD | {"fold": fold}
    prints = {"data": data, "protocol": split["kind"], "split": f"{data}/{fold}", "code": "c0de"}
    defaults = {
        "status": "finished",
        "name": f"{model}-seed{seed}",
        "group": f"{model}-{data}",
        "metrics": {"val/acc": val} | ({} if test is None else {"test/acc": test}),
        "split": split,
        "epochs": 3,
        "best_epoch": 1,
        "parameters": 1000,
        "seconds": {"total": 2.0, "train": 1.0},
        "started": "2026-01-01T00:00:00+00:00",
        "command": f"python train.py seed={seed}",
    }
    fields["fingerprints"] = prints | fields.get("fingerprints", {})
    return Record(config=nested, **defaults | fields)


def make_run(*arguments, **options):
    return StoredRun(Path(f"run-{next(_numbers)}"), make_record(*arguments, **options))


def write_run(out, *arguments, history=None, **options):
    folder = out / f"run-{next(_numbers):05}"
    folder.mkdir(parents=True)
    make_record(*arguments, **options).write(folder)
    if history:
        write_history(folder, [{"epoch": epoch, **row} for epoch, row in enumerate(history)])
    return folder


def write_seeds(out, model, tests, vals=None, **options):
    scores = enumerate(zip(vals or tests, tests, strict=True))
    return [write_run(out, model, seed, val, test, **options) for seed, (val, test) in scores]


def edit_record(folder, **fields):
    path = folder / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))
