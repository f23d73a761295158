"""`hoplab report`: write a self-contained HTML page about runs."""

import math
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hoplab.cli.comparison_options import comparison_parser, read_comparison
from hoplab.compare.collect import run_folders
from hoplab.compare.formatting import tally
from hoplab.compare.rendering import print_skipped
from hoplab.console import printable
from hoplab.destinations import write_output
from hoplab.errors import HoplabError
from hoplab.run_files import HISTORY_FILE, RESULT_FILE
from hoplab.viz.report_page import render_report


def main(arguments: list[str]) -> int:
    parser = comparison_parser(
        "report", "Write one HTML page about runs. It works offline and can be mailed."
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("report.html"), metavar="FILE", help="default: report.html"
    )
    parser.add_argument("--title", help="the page's heading (default: the name of OUT)")
    parser.add_argument("--watch", action="store_true", help="keep the page current until Ctrl-C")
    parser.add_argument(
        "--every", type=float, default=10, metavar="SECONDS", help="how often --watch looks (default: 10)"
    )
    options = parser.parse_intermixed_args(arguments)
    if options.output.suffix not in (".html", ".htm"):
        raise HoplabError(f"The report is an HTML page, but -o is {options.output}. Give a .html file.")
    if not 0 < options.every < math.inf:
        raise HoplabError(f"--every is {options.every:g}. Give a positive number of seconds.")
    if options.watch:
        _watch(options)
    # After a watch, this leaves a page that no longer reloads itself.
    _write(options)
    return 0


def _write(options: Namespace, refresh_seconds: float | None = None) -> None:
    comparison = read_comparison(options, is_shared=True)
    title = options.title or ", ".join(dict.fromkeys(out.resolve().name for out in options.outs[:3]))
    report = render_report(comparison, title, refresh_seconds, options.outs)
    write_output(options.output, report.html)
    print(printable(f"Wrote {options.output}. {tally(comparison)}"), flush=True)
    print_skipped(report.skipped)


def _watch(options: Namespace) -> None:
    print(f"Watching every {options.every:g} s. Stop with Ctrl-C.", flush=True)
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    written = None
    with suppress(KeyboardInterrupt):
        while True:
            if (state := _state(options.outs)) != written:
                written = state
                try:
                    _write(options, options.every)
                except HoplabError as error:
                    # The sweep may not have written its first run, or the one that a filter names.
                    print(printable(f"Waiting: {error}"), file=sys.stderr, flush=True)
            time.sleep(options.every)
    signal.signal(signal.SIGTERM, previous_handler)


def _state(outs: Sequence[Path]) -> list[tuple[Path, int, int]]:
    """Something cheap to read that changes whenever a run writes."""
    state = []
    for folder in run_folders(outs, skipped=[]):
        for path in (folder / RESULT_FILE, folder / HISTORY_FILE):
            with suppress(OSError):
                status = path.stat()
                state.append((path, status.st_mtime_ns, status.st_size))
    return state
