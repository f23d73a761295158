"""`hoplab cluster`: group a run's nodes or graphs by their embeddings."""

import json
from typing import TYPE_CHECKING

from hoplab.cli.run_options import (
    add_layer_option,
    add_output_option,
    add_seed_option,
    at_least,
    check_outputs,
    named_after_run,
    open_run,
    run_parser,
    write_table,
)
from hoplab.console import counted
from hoplab.destinations import TABLE_SUFFIXES

if TYPE_CHECKING:
    from hoplab.inference.clusters import Clustering

_EXAMPLES = """\
  hoplab cluster RUN
  hoplab cluster RUN -k 7 -o clusters.parquet --json
"""
_LISTED_SIZES = 20


def main(arguments: list[str]) -> int:
    parser = run_parser("cluster", "Cluster nodes, or the graphs of a collection, by k-means.", _EXAMPLES)
    add_output_option(parser, ".csv, .tsv or .parquet", "clusters.csv")
    count = parser.add_mutually_exclusive_group()
    count.add_argument("-k", "--k", type=at_least(1), help="how many clusters (default: by silhouette)")
    count.add_argument(
        "--max-k", type=at_least(2), default=20, metavar="K", help="the highest k to try (default: 20)"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    add_layer_option(parser)
    add_seed_option(parser)
    options = parser.parse_intermixed_args(arguments)
    output = options.output or named_after_run(options, "clusters.csv")
    check_outputs(options, [output], TABLE_SUFFIXES)
    run = open_run(options, labels="optional")
    found = run.cluster(options.k, max_k=options.max_k, seed=options.seed, layer=options.layer)
    write_table(found.table, output)
    if options.json:
        facts = {
            "k": len(found.sizes),
            "sizes": found.sizes,
            **found.scores,
            "silhouettes": found.silhouettes,
        }
        print(json.dumps(facts, indent=1))
    else:
        print(*_summary(found, "graph" if run.embedded.is_collection else "node", options.max_k), sep="\n")
    return 0


def _summary(found: "Clustering", unit: str, max_k: int) -> list[str]:
    sizes = found.sizes
    how = f", by the best silhouette for k from 2 to {max(found.silhouettes)}" if found.silhouettes else ""
    listed = ", ".join(f"{size:,}" for size in sizes[:_LISTED_SIZES])
    lines = [
        f"{counted(len(sizes), 'cluster')} of {counted(sum(sizes), unit)}{how}",
        f"{'sizes':<12}{listed}{', ...' if len(sizes) > _LISTED_SIZES else ''}",
        *(f"{name:<12}{value:.4f}" for name, value in found.scores.items()),
    ]
    if found.silhouettes and len(sizes) == max_k:
        lines.append("That is the highest k that was tried. Raise --max-k to look further.")
    return lines
