"""`hoplab explain`: rank and draw the edges and features behind one prediction."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from hoplab.cli.run_options import (
    add_label_option,
    add_output_option,
    at_least,
    check_outputs,
    named_after_run,
    open_run,
    run_parser,
    write_table,
)
from hoplab.console import printable
from hoplab.destinations import FIGURE_SUFFIXES, PAGE_SUFFIXES, TABLE_SUFFIXES

if TYPE_CHECKING:
    from hoplab.inference.explanations import Explanation
    from hoplab.inference.trained import Trained

_EXAMPLES = """\
  hoplab explain RUN --node 1708
  hoplab explain RUN --graph 12 -o molecule.pdf -o ranks.csv
  hoplab explain LINK_RUN --link 0 633
"""


def main(arguments: list[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    ids = options.link or options.edge or [options.graph if options.node is None else options.node]
    # An id may hold anything, such as a slash.
    stem = "-".join("".join(c if c.isalnum() or c in "-." else "_" for c in name[:24]) for name in ids)
    outputs = options.output or [named_after_run(options, f"explain-{stem}.html")]
    check_outputs(options, outputs, [*PAGE_SUFFIXES, *FIGURE_SUFFIXES, *TABLE_SUFFIXES])
    run = open_run(options, labels="optional")
    asked = {
        name: getattr(options, name)
        for name in ("node", "graph", "edge", "link", "target", "label", "method")
    }
    _present(run, run.explain(**asked), outputs, options)
    return 0


def _parser() -> ArgumentParser:
    parser = run_parser("explain", "Rank and draw the edges and features behind one prediction.", _EXAMPLES)
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("--node", metavar="ID", help="in a node run")
    subject.add_argument("--graph", metavar="ID", help="in a graph run")
    subject.add_argument("--edge", nargs=2, metavar="ID", help="a source and a target, in an edge run")
    subject.add_argument("--link", nargs=2, metavar="ID", help="two nodes, in a link or embed run")
    formats = ".html, .png, .pdf or .svg, or all the ranks as .csv, .tsv or .parquet"
    add_output_option(parser, formats, "explain-ID.html", repeatable=True)
    parser.add_argument("--class", dest="target", metavar="NAME", help="default: the predicted one")
    parser.add_argument(
        "--method",
        choices=["gradients", "gnnexplainer"],
        default="gradients",
        help="default: gradients, integrated along a path",
    )
    parser.add_argument(
        "--top", type=at_least(1), default=10, metavar="N", help="rows in a list (default: 10)"
    )
    add_label_option(parser)
    return parser


def _present(run: "Trained", found: "Explanation", outputs: list[Path], options: Namespace) -> None:
    from hoplab.inference.known_labels import label_column
    from hoplab.viz.figures import save_explanation
    from hoplab.viz.neighbourhood import neighbourhood
    from hoplab.viz.plot_data import shorten
    from hoplab.viz.plot_page import is_page, write_page
    from hoplab.viz.rankings import meaning, rankings, verdict

    title = shorten(found.subject[0].upper() + found.subject[1:], 60)
    heading, lists = [f"{title}. {verdict(found)}", meaning(found)], rankings(found, options.top)
    lines = [*heading]
    for ranking in lists:
        lines += ["", f"{ranking.title} ({len(ranking.names):,} of {ranking.total:,})"]
        lines += [f"{value:>9.4f}  {name}" for name, value in zip(ranking.names, ranking.values, strict=True)]
    print(*map(printable, lines), sep="\n")

    scenes, colouring = neighbourhood(run, found, label_column(run, options.label))
    for output in outputs:
        if output.suffix.lower() in TABLE_SUFFIXES:
            write_table(found.table, output)
            continue
        if is_page(output):
            words = {"verdict": verdict(found), "meaning": meaning(found), "rankings": lists}
            write_page(output, "explain.html", title, run, scenes, [colouring], **words)
        else:
            save_explanation(output, heading, scenes[0], colouring, lists)
        print(f"Wrote {output}", file=sys.stderr)
