"""The files that commands write: checked before the work starts, and written whole or not at all."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hoplab.errors import HoplabError
from hoplab.files import atomic_path
from hoplab.run_files import is_own_file

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq")
PAGE_SUFFIXES = (".html", ".htm")
FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


def check_format(path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise HoplabError(f"Cannot tell the format of {path}. End its name in {', '.join(suffixes)}.")


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """`inputs` is read only if there is something to lose."""
    if is_own_file(path):
        raise HoplabError(f"{path} is the name of a run's own file. Give another file with -o.")
    if path.exists() and any(_is_same_file(path, other) for other in inputs):
        raise HoplabError(
            f"{path} is one of the inputs, of a run or of this command. Give another file with -o."
        )


@contextmanager
def writing(path: Path, *failures: type[Exception]) -> Iterator[Path]:
    """Yield a scratch file that replaces `path` on success. `failures` are reported as an OSError is."""
    reported: tuple[type[Exception], ...] = (OSError, *failures)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            yield scratch
    except reported as error:
        cause = getattr(error, "strerror", None) or (error if path.name else "it names no file")
        raise HoplabError(f"Cannot write {path} ({cause}). Give another file with -o.") from None


def write_output(path: Path, text: str) -> None:
    with writing(path, ValueError) as scratch:
        scratch.write_bytes(text.encode(errors="backslashreplace"))


def _is_same_file(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except (OSError, ValueError):
        return False
