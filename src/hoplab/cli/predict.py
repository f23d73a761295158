"""`hoplab predict`: write a run's predictions, for its own data or for new files."""

from pathlib import Path

from hoplab.cli.run_options import check_outputs, open_run, run_parser, write_table
from hoplab.destinations import TABLE_SUFFIXES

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
    parser.add_argument(
        "--pairs", type=Path, metavar="FILE", help="link and edge runs: score this table of pairs"
    )
    parser.add_argument(
        "--top", type=int, metavar="K", help="link runs: new neighbours for each node (default: 10)"
    )
    options = parser.parse_intermixed_args(arguments)
    if options.output:
        check_outputs(options, [options.output], TABLE_SUFFIXES, *filter(None, [options.pairs]))
    table = open_run(options).predict(pairs=options.pairs, top=options.top, ids=options.ids)
    write_table(table, options.output)
    return 0
