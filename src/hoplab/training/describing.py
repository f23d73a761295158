"""What a run says about itself before it trains."""

from hoplab.data.summary import describe_inputs, summarize
from hoplab.tasks import Task
from hoplab.training.trainer import Training


def introduction(task: Task, name: str) -> list[str]:
    """The data as it was read, its split, and the kind of target."""
    source, target = task.datamodule.source, task.datamodule.target
    shown = source if source.encoding and source.data.x is None else task.datamodule.dataset
    later_notes = task.datamodule.dataset.notes[len(source.notes) :]
    lines = [*summarize(source), *later_notes, f"{name}: {shown.describe()}; {task.describe()}"]
    return [*lines, f"task.target={target.kind}: {target.describe()}."] if target else lines


def choices_made(training: Training) -> list[str]:
    """What was chosen for the user, or is not used. The record keeps these, and a sweep prints them too."""
    task = training.task
    datamodule, model = task.datamodule, task.settings.model
    notes = [*model.describe(task.encoder), *describe_inputs(datamodule, model.inputs(task.encoder))]
    if datamodule.split.note:
        notes.append(datamodule.split.note)
    is_about_classes = datamodule.setup.positive is not None or datamodule.setup.class_weight is not None
    if datamodule.target is None and is_about_classes:
        notes.append("This task predicts no labels, so task.positive and task.class_weight are not used.")
    if getattr(task.encoder, "pools", False):
        notes.append(
            "The model pools each graph itself, so task.pooling and task.readout_layers are not used."
        )
    if training.has_swa:
        notes.append(
            "With SWA, early_stopping.patience is not used, and the final average is kept and tested."
        )
    return notes
