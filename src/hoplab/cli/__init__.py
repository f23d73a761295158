"""The `hoplab` command. Each subcommand is a module of `hoplab.cli`, imported only when it runs."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module, metadata
from typing import NoReturn

from hoplab.errors import HoplabError, choose
from hoplab.files import is_unwritable

COMMANDS = {
    "train": "train one model, or sweep with -m",
    "inspect": "show what is understood of a data set, without training",
    "predict": "write a run's predictions, for its own data or for new files",
    "evaluate": "score a run on labelled data",
    "embed": "write a run's node or graph embeddings",
    "cluster": "group a run's nodes or graphs by their embeddings",
    "plot": "draw a run's embeddings and its graph, as a page or a figure",
    "explain": "rank and draw the edges and features behind one prediction",
    "export": "copy a run for others to predict with, without your data",
    "compare": "rank settings, with intervals and significance tests",
    "report": "write a self-contained HTML page about runs",
    "dashboard": "save a comparison workspace in Weights & Biases",
}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        code = _dispatch(command, rest)
        sys.stdout.flush()  # here, where a closed pipe is caught
        sys.exit(code)
    except HoplabError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        if not is_unwritable(error):
            raise
        print(f"Error: {error}. Mend that, and run the command again.", file=sys.stderr)
        sys.exit(1)


def train() -> NoReturn:
    main(["train", *sys.argv[1:]])


def _dispatch(command: str, arguments: list[str]) -> int:
    if command in ("-h", "--help"):
        print("usage: hoplab COMMAND [--help]\n")
        print("\n".join(f"  {name:<10} {summary}" for name, summary in COMMANDS.items()))
        return 0
    if command == "--version":
        print(metadata.version("hoplab"))
        return 0
    choose("command", command, COMMANDS)
    return import_module(f"hoplab.cli.{command}").main(arguments)
