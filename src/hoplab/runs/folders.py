"""Giving a job its folder. A finished run is never written to again."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from filelock import BaseFileLock, Timeout

from hoplab.errors import HoplabError
from hoplab.files import remove_partial_files
from hoplab.locks import folder_lock, wait_for_lock
from hoplab.run_files import RESULT_FILE
from hoplab.runs.environment import is_requeued, slurm_job
from hoplab.runs.integrity import is_usable
from hoplab.runs.job import Job
from hoplab.runs.record import Record, read_stored_record

ENDED = ("finished", "pruned")


@dataclass(frozen=True)
class Claim:
    """A locked folder, and the run in it or elsewhere that the job continues."""

    folder: Path
    lock: BaseFileLock
    earlier: Record | None = None
    earlier_folder: Path | None = None


def find_ended(job: Job, fingerprint: str) -> tuple[Path, Record] | None:
    for folder in takewhile(Path.exists, _candidates(job, fingerprint)):
        with suppress(HoplabError):
            record = read_stored_record(folder)
            if record.status in ENDED and _serves(job, fingerprint, folder, record):
                return folder, record
    return None


def claim_folder(job: Job, fingerprints: dict[str, str]) -> Claim:
    fingerprint = fingerprints["job"]
    try:
        if resume := job.config["resume"]:
            trained_on = read_stored_record(Path(resume)).fingerprints
            if any(
                trained_on.get(part, fingerprints[part]) != fingerprints[part] for part in ("data", "split")
            ):
                raise HoplabError(f"The data has changed since {resume} was trained. Start a new run.")
            claim = _claim_to_resume(job, fingerprint)
        else:
            claim = _claim_to_reuse(job, fingerprint) if job.in_sweep else _claim_new(job, fingerprint)
    except OSError as error:
        raise HoplabError(
            f"Cannot write to {job.out} ({error.strerror}). Choose another out=FOLDER."
        ) from None
    remove_partial_files(claim.folder)
    return claim


def _serves(job: Job, fingerprint: str, folder: Path, record: Record) -> bool:
    """Whether a run is this very job, with all that the job would leave."""
    needs_weights = record.status == "finished" and job.config["trainer"]["enable_checkpointing"]
    is_same = record.fingerprints.get("job") == fingerprint and not record.is_export
    return is_same and is_usable(folder, record, needs_weights)


def _candidates(job: Job, fingerprint: str) -> Iterator[Path]:
    stem = f"{job.name}-{fingerprint[:8]}"
    return (job.out / (stem if number == 1 else f"{stem}-{number}") for number in count(1))


def _claim_new(job: Job, fingerprint: str) -> Claim:
    job.out.mkdir(parents=True, exist_ok=True)
    if is_requeued() and (claim := _claim_requeued(job, fingerprint)):
        return claim
    for folder in _candidates(job, fingerprint):
        with suppress(FileExistsError):
            folder.mkdir()
            lock = folder_lock(folder)
            wait_for_lock(lock, f"is running the same job in {folder}")
            if not (folder / RESULT_FILE).exists():  # a sweep may have got there first
                return Claim(folder, lock)
            lock.release()
    raise AssertionError("the candidates never end")


def _claim_requeued(job: Job, fingerprint: str) -> Claim | None:
    """SLURM starts a job's script again from the top, and its runs go on where they were."""
    for folder in takewhile(Path.exists, _candidates(job, fingerprint)):
        with suppress(HoplabError):
            if read_stored_record(folder).slurm_job == slurm_job():
                lock = folder_lock(folder)
                wait_for_lock(lock, f"is still running {folder}")
                return Claim(folder, lock, read_stored_record(folder), folder)
    return None


def _claim_to_reuse(job: Job, fingerprint: str) -> Claim:
    """If another process is running the same job, this waits for it."""
    for folder in _candidates(job, fingerprint):
        folder.mkdir(parents=True, exist_ok=True)
        lock = folder_lock(folder)
        wait_for_lock(lock, f"is running the same job in {folder}")
        if not (folder / RESULT_FILE).exists():
            return Claim(folder, lock)
        with suppress(HoplabError):
            earlier = read_stored_record(folder)
            if _serves(job, fingerprint, folder, earlier):
                return Claim(folder, lock, earlier, folder)
        lock.release()
    raise AssertionError("the candidates never end")


def _claim_to_resume(job: Job, fingerprint: str) -> Claim:
    folder = Path(job.config["resume"])
    if (earlier := read_stored_record(folder)).status in ENDED:
        new = _claim_new(job, fingerprint)
        return new if new.earlier else Claim(new.folder, new.lock, earlier, folder)
    lock = folder_lock(folder)
    try:
        lock.acquire(timeout=2)  # a reader holds it for an instant
    except Timeout:
        raise HoplabError(f"{folder} is still running. Stop it first, or wait for it.") from None
    if (earlier := read_stored_record(folder)).status in ENDED:
        lock.release()
        return _claim_to_resume(job, fingerprint)
    return Claim(folder, lock, earlier, folder)
