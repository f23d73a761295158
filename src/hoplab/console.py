"""The terminal. Text is printed as it is, never read as markup."""

from rich.console import Console

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
