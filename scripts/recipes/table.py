"""The table in docs/results.md."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from recipes.catalogue import ROOT, Recipe
from recipes.scores import read_score

PAGE = ROOT / "docs" / "results.md"
_COLUMNS = ("Recipe", "Test score", "n", "Published", "Target", "Met", "Protocol", "Command")
_TABLE = re.compile(r"^\| Recipe \| Test score \|.*\n(?:\|.*\n)*", re.MULTILINE)


def render(recipes: Iterable[Recipe]) -> str:
    rows = [_COLUMNS, ("---",) * len(_COLUMNS), *map(_cells, recipes)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


def rewrite(page: Path, recipes: Iterable[Recipe]) -> None:
    page.write_text(_TABLE.sub(lambda _: render(recipes), page.read_text("utf-8")), "utf-8")


def _cells(recipe: Recipe) -> tuple[str, ...]:
    measured = ("not measured", "")
    met = ""
    if score := read_score(recipe.path):
        measured = (f"{score.mean:.2f} ± {score.deviation:.2f}", str(score.count))
        met = "yes" if recipe.target.is_met_by(score.mean) else "**no**"
    command = f"`{shlex.join(['hoplab', 'train', *recipe.arguments])}`"
    published, target = f"{recipe.published:.1f}", str(recipe.target)
    return (f"`{recipe.name}`", *measured, published, target, met, recipe.protocol.name, command)
