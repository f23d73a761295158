"""The command-line arguments of the commands that apply a finished run."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hoplab.console import printable
from hoplab.data.tables.table_options import FILE_KEYS
from hoplab.destinations import check_destination
from hoplab.errors import HoplabError
from hoplab.runs.record import HISTORY_FILE, read_stored_record

if TYPE_CHECKING:
    import pandas as pd

    from hoplab.inference.trained import Trained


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


def add_output_option(parser: ArgumentParser, formats: str, ending: str, repeatable: bool = False) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append" if repeatable else "store",
        metavar="FILE",
        help=f"{formats}{'; repeatable' if repeatable else ''} (default: RUN-{ending}, in this folder)",
    )


def add_layer_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--layer",
        choices=["hidden", "output"],
        default="hidden",
        help="a classifier's last hidden state (default), or its logits",
    )


def add_label_option(parser: ArgumentParser) -> None:
    parser.add_argument("--label", metavar="COLUMN", help="one of several label columns (default: the first)")


def add_seed_option(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=at_least(0), default=0, help="of samples and starts (default: 0)")


def at_least(lowest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise ArgumentTypeError(f"{text} is not valid. Use a whole number from {lowest}.")
        return int(text)

    return whole_number


def named_after_run(options: Namespace, ending: str) -> Path:
    """A file in the current folder."""
    return Path(f"{options.run.resolve().name}-{ending}")


def check_outputs(
    options: Namespace, outputs: Sequence[Path], suffixes: Sequence[str], *inputs: Path
) -> None:
    """Refuse an unknown format, or a file that the run or this command reads."""
    named = (read_stored_record(options.run).config.get("data", {}), data_options(options))
    keys = (*FILE_KEYS, "split_file")
    files = [Path(str(data[key])).expanduser() for data in named for key in keys if data.get(key)]
    for output in outputs:
        check_destination(output, suffixes, [*files, *inputs, options.run / HISTORY_FILE])


def write_table(table: "pd.DataFrame", output: Path | None) -> None:
    """Save the table and say so, or with no `output` print it as CSV."""
    from hoplab.cli.table_files import save_table, write_text

    marked = save_table(table, output) if output else write_text(table, sys.stdout)
    if output:
        print(f"Wrote {len(table):,} rows to {output}", file=sys.stderr)
    if marked:
        print(
            f"{marked:,} cells got a leading ' so no spreadsheet runs them. Parquet keeps them as typed.",
            file=sys.stderr,
        )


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


def open_run(options: Namespace, labels: Literal["unread", "optional", "required"] = "unread") -> "Trained":
    """The run on the data that the arguments name. How that data was read goes to standard error."""
    from hoplab.machine import load_training_code

    given = data_options(options)
    is_link = read_stored_record(options.run).target.get("level") == "link"
    load_training_code()
    from hoplab.inference.trained import load

    own = load(options.run, options.trust)
    wants_labels = labels == "required" or (labels == "optional" and own.dataset.target is not None)
    try:
        run = own.on(with_labels=wants_labels and not is_link, **given)
    except HoplabError as error:
        if labels != "optional":
            raise
        run = own.on(**given)  # raises again if the labels were not the cause
        print(printable(f"No labels are used. {error}"), file=sys.stderr)
    if not run.has_own_data:
        print(*map(printable, run.task.datamodule.source.notes), sep="\n", file=sys.stderr)
    return run
