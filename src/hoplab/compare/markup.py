"""Draw tables for a terminal, Markdown and LaTeX. Every cell is escaped, so a user's text stays text."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from hoplab.compare.differences import ABSENT
from hoplab.compare.text_tables import TextTable
from hoplab.console import printable

_GAP = "  "
_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]<>|~$&#!@]|:(?=//)|(?<=www)\.")
_LATEX_SPECIALS = str.maketrans(
    {
        **{letter: f"\\{letter}" for letter in "&%$#_{}"},
        # After a row's closing \\, a bare [ or * would be read as its argument.
        **{letter: f"{{{letter}}}" for letter in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "·": r"$\cdot$",
        "\N{EN DASH}": "--",
    }
)


def print_tables(tables: Sequence[TextTable], console: Console) -> None:
    for table in tables:
        title = Text(printable(table.title), "bold")
        notes = [Text(printable(note), "dim" if index else "") for index, note in enumerate(table.notes)]
        console.print(Text("\n").join([title, *_terminal_lines(table, console.width)]), soft_wrap=True)
        console.print(*notes, "", sep="\n")


def markdown(table: TextTable) -> str:
    header, *rows = _escaped(table, escape_markdown, "**{}**")
    rule = [":--" if column in table.setting_columns else "--:" for column in range(len(header))]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])
    return (
        "\n\n".join([f"### {escape_markdown(table.title)}", grid, *map(escape_markdown, table.notes)]) + "\n"
    )


def latex(table: TextTable) -> str:
    header, *rows = (
        f"    {' & '.join(cells)} \\\\" for cells in _escaped(table, escape_latex, r"\textbf{{{}}}")
    )
    alignment = "".join(
        "l" if column in table.setting_columns else "r" for column in range(len(table.header))
    )
    caption = escape_latex(" ".join([f"{table.title}.", *table.notes]))
    lines = [
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{caption}}}",
        rf"  \begin{{tabular}}{{{alignment}}}",
        r"    \toprule",
        header,
        r"    \midrule",
        *rows,
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", printable(text))


def escape_latex(text: str) -> str:
    return printable(text).translate(_LATEX_SPECIALS)


def _escaped(table: TextTable, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The header, then the rows."""
    return [
        [
            bold.format(escape(cell.strip()))
            if cell.strip() and (index, column) in table.bold
            else escape(cell)
            for column, cell in enumerate(cells)
        ]
        for index, cells in enumerate([table.header, *table.rows], start=-1)
    ]


def _terminal_lines(table: TextTable, width: int) -> Iterator[Text]:
    """Aligned lines. Settings that do not fit go under their row, so that no number is ever cut."""
    header, *rows = grid = [[*map(printable, cells)] for cells in [table.header, *table.rows]]
    widths = [max(map(cell_len, cells)) for cells in zip(*grid, strict=True)]
    fits = sum(widths) + len(_GAP) * (len(widths) - 1) <= width
    moved = range(0) if fits else table.setting_columns[1:]
    kept = [column for column in range(len(header)) if column not in moved]

    def aligned(index: int, cells: list[str]) -> Text:
        texts = [Text(cells[column], "bold" if (index, column) in table.bold else "") for column in kept]
        for column, text in zip(kept, texts, strict=True):
            pad = text.pad_right if column in table.setting_columns else text.pad_left
            pad(widths[column] - text.cell_len)
        line = Text(_GAP).join(texts)
        line.rstrip()
        return line

    heading = aligned(-1, header)
    yield heading
    yield Text("─" * min(heading.cell_len, width), "dim")
    indent = " " * (widths[0] + len(_GAP))
    for index, cells in enumerate(rows):
        yield aligned(index, cells)
        rest = " ".join(f"{header[column]}={cells[column]}" for column in moved if cells[column] != ABSENT)
        for line in textwrap.wrap(rest, max(width - len(indent), 20), break_on_hyphens=False):
            yield Text(indent + line, "dim")
