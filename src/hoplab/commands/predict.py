"""`hoplab predict`: write a run's predictions, for its own data or for new files."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hoplab.analysis.applying import data_options, open_run, run_parser
from hoplab.data.files.options import FILE_KEYS

_EXAMPLES = """\
  hoplab predict RUN -o predictions.csv
  hoplab predict RUN -o new.parquet data.edges=new-edges.csv data.nodes=new-nodes.csv
  hoplab predict RUN -o new.csv data.path=new-molecules.csv
  hoplab predict LINK_RUN --top 5
  hoplab predict LINK_RUN --pairs pairs.csv
"""


def main(arguments: list[str]) -> int:
    parser = run_parser("predict", "Predict with a run's best weights.", _EXAMPLES)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help=".csv, .tsv or .parquet (default: print)"
    )
    parser.add_argument("--ids", nargs="+", metavar="ID", help="only these nodes or graphs")
    parser.add_argument("--pairs", type=Path, metavar="FILE", help="link runs: score this table of pairs")
    parser.add_argument(
        "--top", type=int, metavar="K", help="link runs: new neighbours for each node (default: 10)"
    )
    options = parser.parse_intermixed_args(arguments)
    run = open_run(options)

    from hoplab.analysis.saving import check_destination, save_table, write_text

    if options.output:
        inputs = [
            *_files(run.config["data"]),
            *_files(data_options(options)),
            *run.folder.glob("history.csv"),
        ]
        check_destination(options.output, [*inputs, *filter(None, [options.pairs])])
    table = run.predict(pairs=options.pairs, top=options.top, ids=options.ids)
    if options.output:
        marked = save_table(table, options.output)
        print(f"Wrote {len(table):,} rows to {options.output}", file=sys.stderr)
    else:
        marked = write_text(table, sys.stdout)
    if marked:
        print(
            f"{marked:,} cells got a leading ' so no spreadsheet runs them. Parquet keeps them as typed.",
            file=sys.stderr,
        )
    return 0


def _files(data: dict[str, Any]) -> Iterator[Path]:
    return (Path(str(data[key])).expanduser() for key in (*FILE_KEYS, "split_file") if data.get(key))
