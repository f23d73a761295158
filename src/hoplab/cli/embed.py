"""`hoplab embed`: write a run's node or graph embeddings."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hoplab.cli.run_options import (
    add_layer_option,
    add_output_option,
    check_outputs,
    named_after_run,
    open_run,
    run_parser,
    write_table,
)
from hoplab.destinations import TABLE_SUFFIXES, writing

if TYPE_CHECKING:
    import pandas as pd

_EXAMPLES = """\
  hoplab embed RUN
  hoplab embed RUN -o embeddings.npy
  hoplab embed RUN -o new.csv data.edges=new-edges.csv data.nodes=new-nodes.csv
"""


def main(arguments: list[str]) -> int:
    parser = run_parser(
        "embed", "Write a vector for each node, or for each graph of a collection.", _EXAMPLES
    )
    add_output_option(parser, ".parquet, .csv, .tsv or .npy", "embeddings.parquet")
    add_layer_option(parser)
    options = parser.parse_intermixed_args(arguments)
    output = options.output or named_after_run(options, "embeddings.parquet")
    check_outputs(options, [output], [*TABLE_SUFFIXES, ".npy"])
    if output.suffix.lower() == ".npy":
        check_outputs(options, [output.with_suffix(".ids.json")], [".json"])
    table = open_run(options).embed(options.layer)
    if output.suffix.lower() == ".npy":
        _write_array(table, output)
    else:
        write_table(table.reset_index(), output)
    return 0


def _write_array(table: "pd.DataFrame", path: Path) -> None:
    """An array has no place for ids, so they go beside it. Both are written before either is replaced."""
    import numpy as np

    beside = path.with_suffix(".ids.json")
    with writing(beside) as ids:
        ids.write_text(json.dumps(list(table.index)) + "\n")
        with writing(path) as array, array.open("wb") as file:
            np.save(file, np.ascontiguousarray(table))
    print(f"Wrote {len(table):,} rows to {path}, and their ids to {beside}", file=sys.stderr)
