"""hoplab, as users run it: with Lightning, metrics, an offline W&B run and checkpoints."""

import csv
from itertools import pairwise
from pathlib import Path

import hoplab
from benchmarks.cases import Case
from hoplab.machine import load_training_code


def measure(case: Case, model: str, folder: Path, device: str, threads: int) -> tuple[list[float], float]:
    """Seconds for each epoch, and the lowest validation loss."""
    place = [f"out={folder / 'runs'}", f"trainer.accelerator={device}", f"threads={threads}"]
    run = hoplab.train(*case.overrides(model), *place, "wandb.mode=offline", "test=false")
    with (run.folder / "history.csv").open() as file:
        rows = list(csv.DictReader(file))
    clock = [0.0, *(float(row["seconds"]) for row in rows)]
    return [end - start for start, end in pairwise(clock)], min(float(row["val/loss"]) for row in rows)


def export(case: Case, models: list[str], folder: Path) -> None:
    """Give the peers the same graph, split and initial weights, as plain tensors."""
    load_training_code()
    import torch

    from hoplab.runs.job import Job
    from hoplab.training.assemble import build_task

    for model in models:
        task = build_task(Job(hoplab.compose(*case.shaped_for(model).overrides(model))))
        torch.save(task.state_dict(), folder / f"{model}.pt")
    graph, split = task.datamodule.dataset.data, task.datamodule.split
    tensors = {
        "x": graph.x.to_dense(),
        "edge_index": graph.edge_index,
        "edge_attr": graph.edge_attr,
        "y": graph.y,
        "node_ptr": getattr(graph, "ptr", None),
    }
    tensors |= {
        "train": split.train,
        "val": split.val,
        "val_negatives": getattr(split, "val_negatives", None),
    }
    torch.save(tensors, folder / "data.pt")
