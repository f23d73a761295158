"""What a run says about itself before it trains."""

from hoplab.config.unknown_keys import shipped_keys
from hoplab.data.leaks import leak_notes
from hoplab.data.summary import describe_inputs, summarize
from hoplab.runs.job import Job
from hoplab.tasks import Task
from hoplab.training.devices import Devices
from hoplab.training.trainer import Training


def introduction(task: Task, name: str) -> list[str]:
    """The data as it was read, its split, and the kind of target."""
    source, target = task.datamodule.source, task.datamodule.target
    shown = source if source.encoding and source.data.x is None else task.datamodule.dataset
    later_notes = task.datamodule.dataset.notes[len(source.notes) :]
    read = [line for line in summarize(source) if line not in leak_notes(source)]  # `choices_made` has those
    lines = [*read, *later_notes, f"{name}: {shown.describe()}; {task.describe()}"]
    return [*lines, f"task.target={target.kind}: {target.describe()}."] if target else lines


def choices_made(job: Job, training: Training, devices: Devices) -> list[str]:
    """What was chosen for the user, or is not used. The record keeps these, and a sweep prints them too."""
    task = training.task
    datamodule, model = task.datamodule, task.settings.model
    notes = [job.chosen.note] if job.chosen.note else []
    notes += [*model.describe(task.encoder), *describe_inputs(datamodule, model.inputs(task.encoder))]
    has_features, data = datamodule.source.data.x is not None, job.config["data"]
    if (
        data["structure"] == "degree"
        and has_features
        and "structure" not in data["derived"]
        and not model.is_baseline
    ):
        notes.append(
            "data.structure is for data with no features. To add degrees, set 'data.derived=[structure]'."
        )
    notes += leak_notes(datamodule.source)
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
    for stage in ("val", "test") if job.config["test"] else ("val",):
        notes += task.undefined_metrics(stage)
    if job.selection and job.selection["splits"] > 1:
        notes.append(
            "With search.per_fold=false, the setting was chosen on items that other folds test, so the test "
            "scores are too high."
        )
    if extra := [key for key in job.config if key not in shipped_keys()]:
        notes.append(
            f"These keys are recorded, and only ${{...}} in the config reads them: {', '.join(extra)}."
        )
    return [*notes, devices.note] if devices.note else notes
