"""Fetching raw files. A file appears under its name only when it is whole and checked."""

import filecmp
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import requests
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TransferSpeedColumn

from hoplab.caching import cache_folder, cached_folder, was_filled
from hoplab.console import console
from hoplab.data.cache import shared_folder
from hoplab.errors import HoplabError
from hoplab.hashing import file_sha256

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class RawFiles:
    """The raw files of one data set."""

    folder: PurePosixPath  # in PyG's layout, such as Planetoid/Cora/raw
    required: list[str]
    urls: list[str]  # of those files, or of a zip archive that holds them
    sha256: Mapping[str, str] = field(default_factory=dict)

    def obtain(self) -> Path:
        """Return a folder that has all the files, checked: the shared one, or else the cached one."""
        shared, cached = shared_folder(), cache_folder() / "raw" / self.folder
        if shared and self._is_complete(shared / self.folder):
            return self._verified(shared / self.folder)
        if self._is_complete(cached) and not was_filled(cached):  # the user put them there
            return self._verified(cached)
        return cached_folder("raw" / self.folder, self._download)

    @property
    def _title(self) -> str:
        return str(self.folder).removesuffix("/raw")

    def _is_complete(self, folder: Path) -> bool:
        return all((folder / name).is_file() for name in self.required)

    def _verified(self, folder: Path) -> Path:
        if name := self._find_mismatch(folder):
            raise HoplabError(
                f"{folder / name} does not match its known SHA-256, so it was not opened. "
                f"Replace it with the file from {self._url_of(name)}."
            )
        return folder

    def _find_mismatch(self, folder: Path) -> str | None:
        return next(
            (name for name, known in self.sha256.items() if file_sha256(folder / name) != known), None
        )

    def _url_of(self, name: str) -> str:
        return next((url for url in self.urls if url.endswith(f"/{name}")), self.urls[0])

    def _download(self, destination: Path) -> list[Path]:
        for leftover in destination.glob(".download-*"):
            shutil.rmtree(leftover)
        console.print(f"Downloading {self._title} to {destination}")
        with TemporaryDirectory(prefix=".download-", dir=destination) as scratch:
            staged = Path(scratch) / "raw"
            staged.mkdir()
            try:
                for url in self.urls:
                    if (path := _fetch(url, staged)).suffix == ".zip":
                        _unpack(path, self.required)
            except requests.HTTPError as error:
                raise self._failure(str(error), destination) from None
            except (requests.RequestException, zipfile.BadZipFile) as error:
                raise self._failure(f"{type(error).__name__} from {url}", destination) from None
            if not self._is_complete(staged):
                raise self._failure("the archive lacks some files", destination)
            if name := self._find_mismatch(staged):
                raise self._failure(f"{name} does not match its known SHA-256", destination)
            names = [path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file()]
            for name in sorted(names, key=self.required.__contains__):
                _put(staged / name, destination / name)
        return [destination / name for name in names]

    def _failure(self, cause: str, destination: Path) -> HoplabError:
        what = "unpack this archive's files into" if self.urls[0].endswith(".zip") else "put these files in"
        return HoplabError(
            f"Could not download {self._title}: {cause}. Check data.name and the network, or {what} "
            f"{destination} (or $HOPLAB_DATA/{self.folder}):\n" + "\n".join(f"  {url}" for url in self.urls)
        )


def _put(fetched: Path, path: Path) -> None:
    """A file that differs was damaged, or is the user's edit, which must not be lost."""
    if path.is_file() and not filecmp.cmp(fetched, path, shallow=False):
        kept = path.replace(path.with_name(f".{path.name}.changed"))
        console.print(
            f"{path} had changed, and is kept as {kept.name}. To use your own files, see HOPLAB_DATA."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    fetched.replace(path)


def _fetch(url: str, folder: Path) -> Path:
    path = folder / url.rsplit("/", 1)[1]
    columns = (TextColumn(path.name, markup=False), BarColumn(), DownloadColumn(), TransferSpeedColumn())
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with (
        requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response,
        progress,
        path.open("wb") as file,
    ):
        response.raise_for_status()
        bar = progress.add_task("", total=int(response.headers.get("Content-Length", 0)) or None)
        for chunk in response.iter_content(2**16):
            file.write(chunk)
            progress.update(bar, completed=response.raw.tell())
    return path


def _unpack(archive: Path, required: list[str]) -> None:
    """Required files get their known paths, and the others only their names."""
    with zipfile.ZipFile(archive) as members:
        for member in members.infolist():
            if not member.is_dir():
                inside = PurePosixPath(member.filename)
                target = archive.parent / next(filter(inside.match, required), inside.name)
                target.parent.mkdir(parents=True, exist_ok=True)
                with members.open(member) as packed, target.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
    archive.unlink()
