"""Keeping a user's text from running as a formula in a spreadsheet."""

import re

# A plain negative number, such as the class -1, is no formula.
_FORMULA = re.compile(r"(?!-[\d.]*$)\s*[=+@-]")


def as_text(cell: str) -> str:
    """Give a cell that would be a formula a leading apostrophe."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
