"""`hoplab evaluate`: score a run on labelled data."""

import json
import sys
from pathlib import Path

from hoplab.cli.run_options import check_outputs, open_run, run_parser
from hoplab.destinations import write_output

_EXAMPLES = """\
  hoplab evaluate RUN
  hoplab evaluate RUN data.edges=new-edges.csv data.nodes=new-nodes.csv -o scores.json
"""


def main(arguments: list[str]) -> int:
    parser = run_parser(
        "evaluate", "Score a run's best weights on its own split, or on other data.", _EXAMPLES
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="also write the scores to this .json"
    )
    options = parser.parse_intermixed_args(arguments)
    output = options.output
    if output:
        check_outputs(options, [output], [".json"])
    run = open_run(options, labels="required")
    scores = run.evaluate()
    print(_as_table(scores))
    for part, values in scores.items():
        if missing := [name for name in run.task.metrics if name not in values]:
            print(
                f"Left out of {part}, where they cannot mean anything: {', '.join(missing)}.", file=sys.stderr
            )
    if output:
        flat = {f"{part}/{name}": value for part, values in scores.items() for name, value in values.items()}
        write_output(output, json.dumps(flat, indent=1) + "\n")
    return 0


def _as_table(scores: dict[str, dict[str, float]]) -> str:
    names = list(dict.fromkeys(name for values in scores.values() for name in values))
    rows = [["", *names]]
    for part, values in scores.items():
        cells = (f"{values[name]:.4f}" if name in values else "-" for name in names[1:])
        rows.append([part, f"{values['count']:,}", *cells])
    return "\n".join(f"{row[0]:<7}" + "".join(f"{cell:>10}" for cell in row[1:]) for row in rows)
