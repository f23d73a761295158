"""The command-line arguments of the commands that apply a finished run."""

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hoplab.errors import HoplabError
from hoplab.runs.record import read_stored_record

if TYPE_CHECKING:
    from hoplab.analysis.trained import Trained


def run_parser(command: str, description: str, examples: str) -> ArgumentParser:
    parser = ArgumentParser(
        f"hoplab {command}",
        description=description,
        epilog=f"examples:\n{examples}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="data.KEY=VALUE",
        help="other data, named as in training (default: its own)",
    )
    parser.add_argument("--trust", action="store_true", help="let the run's config import your own layers")
    return parser


def data_options(options: Namespace) -> dict[str, Any]:
    from hoplab.config.overrides import parse

    given = {}
    for override in map(parse, options.overrides):
        section, _, key = override.key_or_group.partition(".")
        if section != "data" or override.is_sweep_override() or override.is_delete():
            raise HoplabError(
                f"{override.input_line} cannot change a trained run. Give only data, as in data.edges=FILE."
            )
        if key:  # data=files says nothing that the file options do not
            given[key] = override.value()
        elif override.value() not in ("files", "smiles"):
            raise HoplabError(f"{override.input_line} names no files. Give new data as in data.edges=FILE.")
    return given


def open_run(options: Namespace, with_labels: bool = False) -> "Trained":
    """The run on the data that the arguments name. How that data was read goes to standard error."""
    from hoplab.machine import load_training_code

    given = data_options(options)
    is_link = read_stored_record(options.run).config.get("task", {}).get("name") == "link"
    load_training_code()
    from hoplab.analysis.trained import load
    from hoplab.data.summary import printable

    run = load(options.run, options.trust).on(with_labels=with_labels and not is_link, **given)
    if not run.has_own_data:
        print(*printable(run.task.problem.source.notes), sep="\n", file=sys.stderr)
    return run
