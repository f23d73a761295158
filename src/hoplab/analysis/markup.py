"""Draw tables for a terminal, Markdown and LaTeX. Every cell is escaped, so a user's text stays text."""

import re
from collections.abc import Callable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from hoplab.analysis.tables import Table
from hoplab.analysis.wording import printable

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


def print_tables(tables: Sequence[Table], console: Console) -> None:
    for table in tables:
        console.print(Text(printable(table.title), style="bold"), soft_wrap=True)
        console.print(_rich_table(table if _width(table) <= console.width else _narrowed(table)))
        for index, note in enumerate(table.notes):
            console.print(Text(printable(note), style="dim" if index else ""), soft_wrap=True)
        console.print()


def markdown(table: Table) -> str:
    header, *rows = _escaped(table, escape_markdown, "**{}**")
    rule = [":--" if column in table.setting_columns else "--:" for column in range(len(header))]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])
    return (
        "\n\n".join([f"### {escape_markdown(table.title)}", grid, *map(escape_markdown, table.notes)]) + "\n"
    )


def latex(table: Table) -> str:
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


def _escaped(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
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


def _rich_table(table: Table) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    for column, name in enumerate(table.header):
        is_setting = column in table.setting_columns
        drawn.add_column(
            Text(printable(name)),
            justify="left" if is_setting else "right",
            overflow="fold",
            # Where the terminal is narrow, settings wrap first.
            no_wrap=not is_setting and _width(table, numbers_only=True) < 72,
        )
    for index, cells in enumerate(table.rows):
        styles = ["bold" if (index, column) in table.bold else "" for column in range(len(cells))]
        drawn.add_row(*map(Text, map(printable, cells), styles))
    return drawn


def _width(table: Table, numbers_only: bool = False) -> int:
    columns = enumerate(zip(table.header, *table.rows, strict=True))
    return sum(
        max(map(cell_len, cells)) + 2
        for column, cells in columns
        if not (numbers_only and column in table.setting_columns)
    )


def _narrowed(table: Table) -> Table:
    """Merge the setting columns into one that can wrap."""
    start, stop = table.setting_columns.start, table.setting_columns.stop
    if stop - start < 2:
        return table
    names = table.header[start:stop]
    rows = [
        [*cells[:start], " ".join(map("{}={}".format, names, cells[start:stop])), *cells[stop:]]
        for cells in table.rows
    ]
    bold = {
        (row, column if column < start else max(start, column - len(names) + 1)) for row, column in table.bold
    }
    header = [*table.header[:start], "setting", *table.header[stop:]]
    return Table(table.title, header, rows, range(start, start + 1), bold, table.notes)
