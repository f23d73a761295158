"""`hoplab plot`: draw a run's embeddings and its graph."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from hoplab.cli.run_options import (
    add_label_option,
    add_layer_option,
    add_output_option,
    add_seed_option,
    at_least,
    check_outputs,
    named_after_run,
    open_run,
    run_parser,
)
from hoplab.destinations import FIGURE_SUFFIXES, PAGE_SUFFIXES
from hoplab.errors import HoplabError

if TYPE_CHECKING:
    from hoplab.inference.trained import Trained
    from hoplab.viz.plot_data import Colouring, PlotData

_EXAMPLES = """\
  hoplab plot RUN
  hoplab plot RUN -o page.html -o figure.pdf
  hoplab plot RUN -o errors.png --view graph --colour error
  hoplab plot RUN --wandb
"""


def main(arguments: list[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    outputs = options.output or [named_after_run(options, "plot.html")]
    check_outputs(options, outputs, [*PAGE_SUFFIXES, *FIGURE_SUFFIXES])
    if options.wandb and (options.view == "graph" or options.overrides):
        raise HoplabError("--wandb logs the embeddings of the run's own data. Leave out data. and --view.")
    _plot(open_run(options, labels="optional"), outputs, options)
    return 0


def _parser() -> ArgumentParser:
    parser = run_parser("plot", "Draw a run's embeddings in 2-D, and its graph.", _EXAMPLES)
    add_output_option(parser, ".html, .png, .pdf or .svg", "plot.html", repeatable=True)
    parser.add_argument(
        "--view", choices=["both", "embeddings", "graph"], default="both", help="default: both"
    )
    parser.add_argument(
        "--colour",
        "--color",
        choices=["class", "prediction", "error", "cluster"],
        help="a page opens with it, and has the others too (default: the first that the run has)",
    )
    parser.add_argument("--projection", choices=["tsne", "pca"], default="tsne", help="default: tsne")
    parser.add_argument(
        "--max-points", type=at_least(1), default=3000, metavar="N", help="sample past this (default: 3000)"
    )
    parser.add_argument("-k", "--k", type=at_least(1), help="how many clusters (default: by silhouette)")
    parser.add_argument("--wandb", action="store_true", help="also add the embeddings to the run's W&B run")
    for add_option in (add_label_option, add_layer_option, add_seed_option):
        add_option(parser)
    return parser


def _plot(run: "Trained", outputs: list[Path], options: Namespace) -> None:
    from hoplab.inference.clusters import unit_embeddings
    from hoplab.inference.known_labels import label_column
    from hoplab.viz.colourings import Colourings
    from hoplab.viz.figures import save_overview
    from hoplab.viz.overview import embedding_scene, graph_scene
    from hoplab.viz.plot_page import is_page, write_page
    from hoplab.viz.upload import require_wandb_run

    if options.wandb:
        require_wandb_run(run.record)
    column = label_column(run, options.label)
    points = unit_embeddings(run, options.layer)
    offered = Colourings(run, column, points, options.k, options.seed)
    names = [
        options.colour or offered.available[0],
        *(offered.available if any(map(is_page, outputs)) else []),
    ]
    colourings = [offered.by(name) for name in dict.fromkeys(names)]
    scenes = []
    if options.view != "graph":
        scenes.append(
            embedding_scene(run.embedded, points, options.projection, options.max_points, options.seed)
        )
    if options.view != "embeddings":
        scenes.append(graph_scene(run.embedded, options.max_points, options.seed))
    for output in outputs:
        if is_page(output):
            write_page(output, "plot.html", run.record.name, run, scenes, colourings, label=column.name)
        else:
            save_overview(output, scenes, colourings[0])
        print(f"Wrote {output}", file=sys.stderr)
    if options.wandb:
        _log_to_wandb(run, scenes[0], colourings[0])


def _log_to_wandb(run: "Trained", scene: "PlotData", colouring: "Colouring") -> None:
    from hoplab.viz.figures import save_overview
    from hoplab.viz.upload import log_picture

    with TemporaryDirectory() as scratch:
        picture = Path(scratch, "embeddings.png")
        save_overview(picture, [scene], colouring)
        print(log_picture(run.record, run.folder, "embeddings", picture, scene.note), file=sys.stderr)
