"""What a run keeps beside its record, so that it can be used elsewhere: its data and the user's source."""

from contextlib import suppress
from pathlib import Path

from hoplab.config.user_code import UserCode
from hoplab.data.dataset import Dataset
from hoplab.data.stored import stored_name, write_stored_dataset
from hoplab.files import write_atomically
from hoplab.run_files import CODE_FOLDER
from hoplab.runs.integrity import is_sound


def store_data(dataset: Dataset, folder: Path) -> Path:
    """Runs beside one another share one file through hard links, if it is still as it was written."""
    path = folder / stored_name(dataset)
    if path.exists() and is_sound(path):
        return path
    for twin in [] if path.exists() else filter(is_sound, folder.parent.glob(f"*/{path.name}")):
        with suppress(OSError):  # it has gone, or the file system has no links
            path.hardlink_to(twin)
            return path
    write_stored_dataset(dataset, path)
    return path


def store_code(code: UserCode, folder: Path, epochs: int = 0) -> list[Path]:
    """A file that was edited after some `epochs` is kept in both forms."""
    paths = []
    for name, source in code.items():
        if source.text is None:
            continue
        paths.append(path := folder / CODE_FOLDER / name)
        if path.exists() and epochs and path.read_bytes() != source.text:
            path.replace(path.with_name(f"{path.name}.before-epoch-{epochs}"))
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, source.text)
    return paths
