"""Answering a scheduler's warning, once the work is saved."""

import os
import signal
import subprocess

from hoplab.console import console
from hoplab.runs.environment import slurm_job
from hoplab.training.stopping import WARNING_SIGNALS


def requeue_if_warned(number: int) -> None:
    """Call the signal's own handler, such as submitit's. Without one, ask SLURM, as Lightning does."""
    if number not in WARNING_SIGNALS:
        return
    if callable(signal.getsignal(number)):
        signal.raise_signal(number)
    elif (job := slurm_job()) and os.environ.get("SLURM_PROCID", "0") == "0":
        if task := os.environ.get("SLURM_ARRAY_TASK_ID"):
            job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task}"
        try:
            subprocess.run(["scontrol", "requeue", job], check=True, timeout=60)
        except (OSError, subprocess.SubprocessError):
            console.print(f"SLURM did not queue the job again. Try: scontrol requeue {job}")
        else:
            console.print(f"Job {job} is queued again, and will go on from here.")
