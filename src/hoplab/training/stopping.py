"""Signals as requests to stop at the end of the epoch."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

GRACE_SECONDS = 10
# How SLURM and submitit announce a time limit or a pre-emption. Windows has none of these, and no SIGHUP.
WARNING_SIGNALS = tuple(getattr(signal, name) for name in ("SIGUSR1", "SIGUSR2") if hasattr(signal, name))
# A process may have been told to ignore these, as by nohup.
OPTIONAL_SIGNALS = (signal.SIGINT, *([signal.SIGHUP] if hasattr(signal, "SIGHUP") else []), *WARNING_SIGNALS)


class Interrupted(BaseException):
    """Not a `KeyboardInterrupt`, which Lightning would turn into exit code 1."""


class StopRequest:
    """Notes a signal. An epoch that outlasts the grace period, or a second Ctrl-C, is cut short."""

    def __init__(self) -> None:
        self.signal = 0
        self._may_cut = True
        self._deadline = threading.Timer(GRACE_SECONDS, self._expire)
        self._deadline.daemon = True
        self._is_overdue = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        with on_stop_signal(self._handle):
            try:
                yield
            finally:
                self.let_finish()

    def listen_again(self) -> None:
        """Take SIGTERM back from Lightning, whose handler exits with 0 and saves nothing."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda number, _: self._handle(number))

    def let_finish(self) -> None:
        """From here on the run is only being written down, and no signal cuts that short."""
        self._may_cut = False
        self._deadline.cancel()

    def _handle(self, number: int) -> None:
        is_first, self.signal = not self.signal, cause_of_stop(self.signal, number)
        if is_first:
            if self._may_cut:
                self._deadline.start()
        elif self._may_cut and (self._is_overdue or number == signal.SIGINT):
            self._may_cut = False
            raise Interrupted

    def _expire(self) -> None:
        self._is_overdue = True
        signal.raise_signal(signal.SIGTERM)


def cause_of_stop(earlier: int, number: int) -> int:
    """The first signal, unless a scheduler's warning follows it."""
    return number if not earlier or number in WARNING_SIGNALS else earlier


@contextmanager
def on_stop_signal(action: Callable[[int], None]) -> Iterator[None]:
    """Call `action` on SIGTERM, and on each other signal to stop that this process does not ignore."""
    previous: dict[signal.Signals, Any] = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, *OPTIONAL_SIGNALS):
            if number == signal.SIGTERM or signal.getsignal(number) is not signal.SIG_IGN:
                previous[number] = signal.signal(number, lambda received, _: action(received))
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
