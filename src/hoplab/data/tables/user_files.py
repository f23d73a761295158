"""`data=files` and `data=smiles`. The readers load only when the cache has no copy of these very bytes."""

from dataclasses import asdict
from typing import Any

from hoplab.data.cache import cached_dataset
from hoplab.data.dataset import Dataset
from hoplab.data.tables.table_options import Options, require_file, text_model_files
from hoplab.errors import HoplabError
from hoplab.hashing import file_sha256


def files(**given: Any) -> Dataset:
    return _cached("files", Options.checked(given))


def smiles(**given: Any) -> Dataset:
    options = Options.checked(given)
    if not options.path:
        raise HoplabError("Add data.path=FILE, a table with a column of SMILES.")
    return _cached("smiles", options)


def _cached(name: str, options: Options) -> Dataset:
    if options.join is not None:
        raise HoplabError("data.join applies when predicting. Leave it out.")

    def contents() -> list[str]:
        try:
            return [file_sha256(require_file(path)) for path in options.files]
        except OSError as error:
            raise HoplabError(f"Cannot read {error.filename} ({error.strerror}). Check the file.") from None

    def build() -> Dataset:
        from hoplab.data.tables.reader import read_dataset

        graph = read_dataset(options)
        if contents() != before:
            raise HoplabError("A file changed while it was being read. Try again when it is whole.")
        return graph

    before = contents()
    key = (asdict(options), [path.resolve() for path in options.files])
    return cached_dataset(name, key, build, [before, text_model_files(options.text_model)])
