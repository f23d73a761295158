"""What a single run shows in the terminal."""

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from hoplab.console import console, printable
from hoplab.runs.job import Run
from hoplab.runs.record import Record, Row
from hoplab.runs.verdict import verdict

_REDRAW_SECONDS = 0.1
_LOG_LINE_SECONDS = 30


@contextmanager
def epoch_progress(name: str, max_epochs: int, monitor: str) -> Iterator[Callable[[dict[str, float]], None]]:
    """Yield a listener that redraws by the clock: a bar on a terminal, an occasional line in a log."""
    columns = [BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()]
    label, scores = TextColumn(name, markup=False), TextColumn("{task.description}", markup=False)
    interval = _REDRAW_SECONDS if console.is_terminal else _LOG_LINE_SECONDS
    drawn_at = time.monotonic()
    hidden = not console.is_terminal
    with Progress(
        label, *columns, scores, console=console, auto_refresh=False, transient=True, disable=hidden
    ) as bar:
        task = bar.add_task("", total=max_epochs if max_epochs > 0 else None)

        def show(row: dict[str, float]) -> None:
            nonlocal drawn_at
            if time.monotonic() - drawn_at < interval:
                return
            drawn_at = time.monotonic()
            text = "  ".join(f"{key} {row[key]:.4f}" for key in ("train/loss", monitor) if key in row)
            if hidden:
                console.print(f"epoch {row['epoch']}  {text}")
            else:
                bar.update(task, completed=row["epoch"] + 1, description=text, refresh=True)

        yield show


def show_run(run: Run) -> None:
    record = run.record
    if run.skipped:
        console.print("This run has already ended. To train it further, add trainer.max_epochs=N.")
    if record.status == "interrupted":
        command = resume_command(run.folder, run.needs_trust)
        console.print(f"Interrupted after {record.epochs} epochs. Continue with: {command}")
    else:
        seconds = record.seconds["train"]
        console.print(
            f"Best of {record.epochs} epochs by {record.monitor}: epoch {record.best_epoch}. "
            f"{record.parameters:,} parameters, {seconds:.1f} s on {record.device}."
        )
        console.print(_metrics_table(record))
        if advice := verdict(record):
            console.print(advice)
    if run.notice:
        console.print(run.notice)
    if url := (record.wandb or {}).get("url"):
        console.print(printable(f"W&B: {url}"))
    console.print(f"Run: {run.folder}")


def resume_command(folder: Path, needs_trust: bool) -> str:
    return shlex.join(["hoplab", "train", f"resume={folder}", *(["--trust"] if needs_trust else [])])


def _metrics_table(record: Record) -> Table:
    """The run's metrics, and below them each baseline's headline one."""
    metrics = {key: value for key, value in record.metrics.items() if key.startswith(("val/", "test/"))}
    stages = list(dict.fromkeys(key.partition("/")[0] for key in metrics))
    table = Table("", *stages, box=None, padding=(0, 2))

    def cells(row: Row, name: str) -> list[str]:
        return [f"{row[key]:.4f}" if (key := f"{stage}/{name}") in row else "-" for stage in stages]

    for name in dict.fromkeys(key.partition("/")[2] for key in metrics):
        table.add_row(name, *cells(metrics, name), style="bold" if name == record.metric else None)
    for rival, row in record.baselines.items():
        if f"val/{record.metric}" in row:
            table.add_row(f"{record.metric} of {rival}", *cells(row, record.metric), style="dim")
    return table
