"""Fingerprints that say when two runs are the same: by config, data and code."""

from functools import cache
from pathlib import Path

import hoplab
from hoplab.caching import cached_folder
from hoplab.config.keys import BOOKKEEPING_KEYS, without
from hoplab.config.user_code import code_fingerprint
from hoplab.files import write_atomically
from hoplab.hashing import digest
from hoplab.runs.environment import library_versions
from hoplab.runs.job import Job

# Read when this module loads, which is when that code does: later edits do not change this process.
_OWN_CODE = [
    path.read_bytes()
    for part in ("data", "ops", "models", "tasks", "training")
    for path in sorted((Path(hoplab.__file__).parent / part).rglob("*.py"))
]


def fingerprints(job: Job, of_data: dict[str, str], of_code: object, of_inputs: object) -> dict[str, str]:
    """`of_data` has the `data`, `protocol` and `split`. `of_inputs` is all else that the job reads."""
    versions = {name: version for name, version in library_versions().items() if name != "wandb"}
    parts = of_data | {"code": digest(_own_fingerprint(), versions, of_code)}
    asked = [without(job.config, BOOKKEEPING_KEYS), job.config["test"], job.search, job.selection]
    return parts | {"job": digest(asked, parts, of_inputs)}


@cache
def _own_fingerprint() -> str:
    """It is kept in the cache, as parsing all that code takes a third of a second."""
    fingerprint = cache(lambda: digest([code_fingerprint(text) for text in _OWN_CODE]))

    def fill(folder: Path) -> list[Path]:
        write_atomically(folder / "fingerprint", fingerprint())
        return [folder / "fingerprint"]

    try:
        name = digest([text.decode() for text in _OWN_CODE], library_versions()["python"])
        return (cached_folder(f"code/{name}", fill) / "fingerprint").read_text()
    except OSError:
        return fingerprint()
