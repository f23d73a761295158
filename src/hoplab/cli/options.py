"""Options of the commands that compose a config."""

from argparse import ArgumentParser
from pathlib import Path


def add_config_dir_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-cd",
        "--config-dir",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="more configs, beside ./conf",
    )


def add_trust_option(parser: ArgumentParser) -> None:
    parser.add_argument("--trust", action="store_true", help="let a stored run's config import your own code")
