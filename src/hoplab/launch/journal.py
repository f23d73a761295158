"""A study's journal, in the format of Optuna's own, with a checksum on each line."""

import json
import os
from pathlib import Path
from typing import Any

from filelock import FileLock
from optuna.storages.journal import BaseJournalBackend

from hoplab.checksums import sealed, unsealed
from hoplab.errors import HoplabError
from hoplab.locks import holding
from hoplab.run_files import JOURNAL_FILE


class Journal(BaseJournalBackend):
    """A line that a kill or a full disk cut short is dropped. Optuna's backend would write on after it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL_FILE
        self._logs: list[dict[str, Any]] = []
        self._size = 0  # of the lines that have been read
        self.path.touch()

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        with self.path.open("rb") as file:
            file.seek(self._size)
            *lines, _ = file.read().split(b"\n")
        for line in lines:
            try:
                self._logs.append(unsealed(json.loads(line)))
            except (ValueError, AttributeError):
                raise HoplabError(
                    f"{self.path} is damaged in line {len(self._logs) + 1}. Restore it, or cut it off "
                    "before that line and run the search again. Finished runs are kept."
                ) from None
            self._size += len(line) + 1
        return self._logs[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        # Optuna's own lock is a file that outlives a killed process. This one dies with it.
        with holding(FileLock(self.path.with_name(".journal.lock")), f"is writing {self.path}"):
            self.read_logs(len(self._logs))
            with self.path.open("ab") as file:
                file.truncate(self._size)
                file.write("".join(f"{json.dumps(sealed(log))}\n" for log in logs).encode())
                file.flush()
                os.fsync(file.fileno())
