"""`hoplab train` and `python train.py`."""

import argparse
import textwrap

from hoplab.cli.options import add_config_dir_option, add_trust_option
from hoplab.config.library import Library
from hoplab.console import protect_output
from hoplab.errors import HoplabError

_EXAMPLES = """\
examples:
  hoplab train                                        embedded data, no network
  hoplab train model=gat data=citeseer
  hoplab train model=sage data=proteins data.fold=3
  hoplab train model=gcn data=cora task=link
  hoplab train model.num_layers=3 optimizer.lr=0.005 trainer.max_epochs=200
  hoplab train -m model=gcn,gat,sage data=cora 'seed=range(10)'
  hoplab train -m search=gat data=cora
  hoplab train data=files data.edges=F search=auto    the best model for your data in five minutes
  hoplab train resume=outputs/RUN
  hoplab train model=gat --cfg                        every key and its value
"""


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    library = Library(options.config_dir, options.config_name.removesuffix(".yaml"))
    if options.help:
        print(parser.format_help(), _describe_groups(library), _EXAMPLES, sep="\n", end="")
        return 0
    if options.cfg or options.info:
        from hoplab.config.showing import show_config, show_info

        # Each flag may be followed by a word, as in Hydra's `--cfg job` and `--info defaults`.
        words = [text for text in options.overrides if text.replace("-", "").isalpha()]
        overrides = [text for text in options.overrides if text not in words]
        if options.info:
            show_info(next(iter(words), "all"), overrides, library)
        else:
            show_config(next(iter(words), "job"), options.package, overrides, library)
        return 0
    if options.package:
        raise HoplabError(f"--package chooses what --cfg prints. Write --cfg -p {options.package}.")
    protect_output()
    from hoplab.launch.requeue import requeue_if_warned

    code = _run(options, library)
    requeue_if_warned(code - 128)
    return code


def _run(options: argparse.Namespace, library: Library) -> int:
    from hoplab.config.overrides import AUTO_SEARCH

    if options.multirun or AUTO_SEARCH in options.overrides:
        from hoplab.launch.multirun import multirun

        return multirun(options.overrides, library)

    from hoplab.launch.single import launch, plan

    run = launch(plan(options.overrides, library, trust=options.trust))
    return 128 + run.signal if run and run.signal else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "hoplab train",
        description="Train a graph neural network. `python train.py` is the same.",
        add_help=False,
    )
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="a group's option, or any config key"
    )
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="sweep over lists and ranges, or search"
    )
    parser.add_argument("-c", "--cfg", action="store_true", help="print the config and stop")
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg, print only this part")
    parser.add_argument("-i", "--info", action="store_true", help="print how Hydra composes it, and stop")
    parser.add_argument(
        "-cn", "--config-name", default="config", metavar="NAME", help="start from your own NAME.yaml"
    )
    parser.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)
    add_config_dir_option(parser)
    add_trust_option(parser)
    return parser


def _describe_groups(library: Library) -> str:
    lines = [
        textwrap.fill(
            ", ".join(options),
            100,
            initial_indent=f"  {group + '=':<13}",
            subsequent_indent=" " * 15,
            break_on_hyphens=False,
        )
        for group, options in library.groups.items()
        if group != "preset" and options
    ]
    return "\n".join(["groups:", *lines, ""])
