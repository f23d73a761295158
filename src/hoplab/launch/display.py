"""The one progress display of a sweep, and its closing summary."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)

from hoplab.console import console, printable
from hoplab.runs.job import Job, Run
from hoplab.runs.verdict import verdict


class SweepDisplay:
    """A line for each job that ends. On a terminal, the running jobs and a bar stay below those."""

    def __init__(self) -> None:
        self.ended: list[tuple[Job, Run]] = []
        label = TextColumn("{task.description}", markup=False)
        self._jobs = Progress(SpinnerColumn(), label, TimeElapsedColumn(), console=console)
        self._total = Progress(label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=console)

    @contextmanager
    def showing(self, title: str, total: int | None, completed: int = 0) -> Iterator[None]:
        self._bar = self._total.add_task(title, total=total, completed=completed)
        if console.is_terminal:
            with Live(Group(self._jobs, self._total), console=console, transient=True):
                yield
        else:
            yield
        self._total.remove_task(self._bar)

    @contextmanager
    def running(self, job: Job) -> Iterator[None]:
        line = self._jobs.add_task(job.name, total=None)
        try:
            yield
        finally:
            self._jobs.remove_task(line)

    def advance(self) -> None:
        self._total.advance(self._bar)

    def report(self, job: Job, run: Run) -> None:
        self.ended.append((job, run))
        record = run.record
        keys = [f"{stage}/{record.metric}" for stage in ("val", "test")]
        scores = "".join(f"  {key} {record.metrics[key]:.4f}" for key in keys if key in record.metrics)
        note = "  (resumed)" if run.resumed else ""
        console.print(f"{_outcome(run):<11} {run.folder.name}{scores}{note}")


def conclude(ended: Sequence[tuple[Job, Run]], signal: int) -> int:
    """Print the comparison and the summary, and return the exit code. Trials count for neither."""
    asked_for = [run for job, run in ended if not job.search]
    if not signal and any(run.record.status == "finished" for run in asked_for):
        from hoplab.compare.rendering import print_comparison

        console.print()
        print_comparison([run.folder for run in asked_for if run.folder.exists()])
    _summarize(ended)
    if signal:
        console.print("Stopped. Run the same command again to continue.")
        return 128 + signal
    return int(any(run.record.status != "finished" for run in asked_for))


def _summarize(ended: Sequence[tuple[Job, Run]]) -> None:
    """Say how the jobs ended, list every failure, and give each note and W&B notice once."""
    for job, run in ended:
        if run.record.status == "failed":
            cause = (run.record.error or "").partition("\nThe run failed:")[0]
            console.print(f"\nFailed: {job.command}\n  {cause}\n  Run: {run.folder}")
    counts = Counter(_outcome(run) for _, run in ended)
    names = {"skipped": "skipped (they had ended before)"}
    if counts:
        console.print(
            "\nJobs: " + ", ".join(f"{count} {names.get(name, name)}" for name, count in counts.items())
        )
    for note in dict.fromkeys(note for _, run in ended for note in run.record.notes):
        console.print(printable(note))
    verdicts = {
        run.record.group: verdict(run.record) for job, run in ended if not job.search and verdict(run.record)
    }
    for group, advice in verdicts.items():
        console.print(f"{group}: {advice}")
    urls = ((run.record.wandb or {}).get("url") for _, run in ended if not run.skipped)
    projects = [f"W&B: {url.rpartition('/runs/')[0]}" for url in urls if url]
    for notice in dict.fromkeys([*(run.notice for _, run in ended if run.notice), *projects]):
        console.print(notice)


def _outcome(run: Run) -> str:
    return "skipped" if run.skipped else run.record.status
