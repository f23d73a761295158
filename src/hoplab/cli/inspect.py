"""`hoplab inspect`: show what is understood of a data set, without training."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter

from hoplab.cli.options import add_config_dir_option
from hoplab.console import printable

_EXAMPLES = """\
examples:
  hoplab inspect data=cora
  hoplab inspect data=files data.edges=edges.csv data.nodes=nodes.csv data.label=topic
  hoplab inspect data=files data.graph=network.graphml
  hoplab inspect data=smiles data.path=molecules.csv
"""


def main(arguments: list[str]) -> int:
    parser = ArgumentParser(
        "hoplab inspect",
        description="Show a data set's columns, counts, classes, degrees and homophily.",
        epilog=_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="the data, as for `hoplab train`")
    add_config_dir_option(parser)
    options = parser.parse_intermixed_args(arguments)

    from hoplab.config.composing import compose
    from hoplab.config.library import Library
    from hoplab.machine import load_training_code

    config = compose(*options.overrides, library=Library(options.config_dir))
    load_training_code()
    from hoplab.data.leaks import without_leaks
    from hoplab.data.splits import SplitPlan
    from hoplab.data.summary import inspection
    from hoplab.runs.job import Job
    from hoplab.training.sourcing import SPLIT_KEYS, load_source

    plan = SplitPlan(**{key: config["data"][key] for key in SPLIT_KEYS})
    dataset = without_leaks(load_source(Job(config)), plan)
    print(*map(printable, inspection(dataset, config["data"]["name"])), sep="\n")
    return 0
