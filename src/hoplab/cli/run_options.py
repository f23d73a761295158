"""The command-line arguments of the commands that apply a finished run."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hoplab.cli.options import add_trust_option
from hoplab.console import printable
from hoplab.destinations import check_destination, check_format
from hoplab.errors import HoplabError
from hoplab.run_files import RESULT_FILE
from hoplab.runs.inputs import paths_in, possible_inputs
from hoplab.runs.record import Record, read_stored_record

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
    add_trust_option(parser)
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
    """Refuse an unknown format, or a file that this command, the run or one beside it reads or keeps."""
    own = (options.run, read_stored_record(options.run))
    for output in outputs:
        check_format(output, suffixes)
        runs = chain([own], _runs_beside(options.run))
        check_destination(output, chain(inputs, paths_in(data_options(options)), possible_inputs(runs)))


def _runs_beside(run: Path) -> Iterator[tuple[Path, Record]]:
    for path in run.resolve().parent.glob(f"*/{RESULT_FILE}"):
        with suppress(HoplabError):
            yield path.parent, read_stored_record(path.parent)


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
    wants_labels = labels == "required" or (labels == "optional" and own.training.dataset.target is not None)
    try:
        run = own.on(with_labels=wants_labels and not is_link, **given)
    except HoplabError as error:
        if labels != "optional":
            raise
        run = own.on(**given)  # raises again if the labels were not the cause
        print(printable(f"No labels are used. {error}"), file=sys.stderr)
    if not run.has_own_data:
        print(*map(printable, run.task.datamodule.dataset.notes), sep="\n", file=sys.stderr)
    return run
