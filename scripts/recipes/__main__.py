"""Run recipes, then write their scores into their own files and into docs/results.md."""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from hoplab.errors import HoplabError, unknown
from recipes.catalogue import RECIPES, Recipe
from recipes.running import measure
from recipes.scores import write_score
from recipes.table import PAGE, render, rewrite


def select(patterns: list[str]) -> list[Recipe]:
    names = [recipe.name for recipe in RECIPES]
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in names):
            raise unknown("recipe", pattern, names)
    return [recipe for recipe in RECIPES if any(fnmatch(recipe.name, pattern) for pattern in patterns)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/reproduce", description=__doc__)
    parser.add_argument("recipes", nargs="*", default=["*"], help="names or patterns, such as 'paper/*-cora'")
    parser.add_argument("--out", type=Path, default=Path("outputs/reproduce"), help="where the runs go")
    parser.add_argument("--workers", type=int, help="jobs at a time; by default one per GPU or core")
    arguments = parser.parse_args()
    try:
        chosen = select(arguments.recipes)
    except HoplabError as error:
        parser.error(str(error))

    measured = []
    for recipe in chosen:
        try:
            write_score(recipe.path, measure(recipe, arguments.out, arguments.workers))
        except HoplabError as error:
            print(error, file=sys.stderr)
            continue
        rewrite(PAGE, RECIPES)
        measured.append(recipe)
    print(render(measured))
    return int(measured != chosen)


if __name__ == "__main__":
    sys.exit(main())
