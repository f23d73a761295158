"""Recording a failure for a job whose own process could not."""

import shutil
from contextlib import suppress
from pathlib import Path

from hoplab.config.keys import BOOKKEEPING_KEYS, without
from hoplab.hashing import digest
from hoplab.locks import folder_lock, holding
from hoplab.runs.environment import now
from hoplab.runs.folders import ENDED
from hoplab.runs.job import Job, Run
from hoplab.runs.record import Record, Status, read_stored_record


def folder_on_ticket(job: Job) -> Path | None:
    return Path(job.ticket.read_text()) if job.ticket and job.ticket.exists() else None


def record_death(job: Job, error: str | None, status: Status = "failed") -> Run:
    """Close the record that the job's process left open, or write one if it never got that far."""
    folder = folder_on_ticket(job)
    if folder is None:
        folder = _unstarted_folder(job)
        record = Record(
            status, job.config, name=job.name, error=error, command=job.command, search=job.search
        )
        record.selection, record.directory = job.selection, str(Path.cwd())
        record.started = record.ended = now()
        if status == "failed":
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                record.write(folder)
        return Run(folder, record)
    with holding(folder_lock(folder), f"is running {folder}"):
        record = read_stored_record(folder)
        if record.status not in ENDED and (record.status, record.error) != (status, error):
            record.status, record.error, record.ended = status, error, now()
            with suppress(OSError):
                record.write(folder)
    return Run(folder, record)


def forget_unstarted(job: Job) -> None:
    """Remove the note of an earlier failure to start, as the job is being tried again."""
    shutil.rmtree(_unstarted_folder(job), ignore_errors=True)


def _unstarted_folder(job: Job) -> Path:
    asked = digest(without(job.config, BOOKKEEPING_KEYS), job.search, job.selection)
    return job.out / f"{job.name}-unstarted-{asked[:8]}"
