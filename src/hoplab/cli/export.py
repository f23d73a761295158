"""`hoplab export`: copy a run without the rows of its data."""

from argparse import ArgumentParser
from pathlib import Path

from hoplab.cli.options import add_trust_option
from hoplab.console import printable
from hoplab.machine import load_training_code
from hoplab.run_files import CODE_FOLDER
from hoplab.runs.record import read_stored_record


def main(arguments: list[str]) -> int:
    parser = ArgumentParser(
        "hoplab export", description="Copy a run so that it predicts on new data, and holds no rows of yours."
    )
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder"
    )
    add_trust_option(parser)
    options = parser.parse_args(arguments)
    read_stored_record(options.run)  # so that a wrong path does not wait for torch
    load_training_code()
    from hoplab.inference.plain_export import SOURCE_FILE
    from hoplab.inference.trained import load

    run = load(options.run, options.trust)
    run.export(options.output)
    held = ["the weights", "the config", "the scores"]
    has_module = (options.output / SOURCE_FILE).exists()
    if has_module or not run.training.source.is_shipped:
        held.append("the names of columns and classes")
    if run.training.source.encoding:
        held.append("each column's scale or vocabulary")
    if run.training.dataset.has_identities and not run.training.source.is_shipped:
        held.append("a hash of each node's id")
    if (options.output / CODE_FOLDER).exists():
        held.append("your model's source")
    print(printable(f"Wrote {options.output}. It holds {', '.join(held[:-1])} and {held[-1]}."))
    if has_module:
        print(printable(f"{options.output / SOURCE_FILE} runs the model with torch and PyG alone."))
    return 0
