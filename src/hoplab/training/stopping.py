"""SIGTERM and Ctrl-C as requests to stop at the end of the epoch."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

GRACE_SECONDS = 10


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
        if not self.signal:
            self.signal = number
            if self._may_cut:
                self._deadline.start()
        elif self._may_cut and (self._is_overdue or number == signal.SIGINT):
            self._may_cut = False
            raise Interrupted

    def _expire(self) -> None:
        self._is_overdue = True
        signal.raise_signal(signal.SIGTERM)


@contextmanager
def on_stop_signal(action: Callable[[int], None]) -> Iterator[None]:
    """Call `action` on SIGTERM and, unless this process ignores it, on Ctrl-C."""
    previous: dict[signal.Signals, Any] = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if number == signal.SIGTERM or signal.getsignal(number) is not signal.SIG_IGN:
                previous[number] = signal.signal(number, lambda received, _: action(received))
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
