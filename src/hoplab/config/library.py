"""The folders of YAML files that configs are composed from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from hoplab.errors import HoplabError, unknown

SHIPPED = Path(str(files("hoplab_conf"))).resolve()


@dataclass(frozen=True)
class Library:
    """The shipped folder, then the user's: `./conf` and any given with `--config-dir`."""

    extra: Sequence[Path] = ()
    config_name: str = "config"

    @property
    def arguments(self) -> list[str]:
        named = [f"--config-name={self.config_name}"] if self.config_name != "config" else []
        return [*(f"--config-dir={folder}" for folder in self.extra), *named]

    @cached_property
    def user_folders(self) -> list[Path]:
        for folder in self.extra:
            if not folder.is_dir():
                raise HoplabError(
                    f"--config-dir {folder} is not a folder. Give one that holds model/ or data/."
                )
        folders = dict.fromkeys(folder.resolve() for folder in [*self.extra, Path("conf")] if folder.is_dir())
        return [folder for folder in folders if folder != SHIPPED]

    @property
    def primary_folder(self) -> Path:
        """Where the config is that composing starts from."""
        for folder in [SHIPPED, *self.user_folders]:
            if (folder / f"{self.config_name}.yaml").is_file():
                return folder
        raise HoplabError(
            f"There is no {self.config_name}.yaml in ./conf. Name its folder with --config-dir."
        )

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """The options of each group. Files that start with an underscore are only parts of others."""
        groups: dict[str, set[str]] = {"experiment": set()}
        for folder in [SHIPPED, *self.user_folders]:
            for path in folder.glob("*/**/[!_]*.yaml"):
                group, *option = path.relative_to(folder).with_suffix("").parts
                groups.setdefault(group, set()).add("/".join(option))
        return {group: sorted(options) for group, options in sorted(groups.items())}

    def check_option(self, group: str, option: str) -> None:
        if option not in self.groups[group]:
            raise unknown(group, option, self.groups[group])
        copies = [folder / group / f"{option}.yaml" for folder in [SHIPPED, *self.user_folders]]
        first, *others = [path for path in copies if path.is_file()]
        for other in others:
            if other.read_bytes() != first.read_bytes():
                raise HoplabError(f"{other} would be hidden by {first}. Give it another name.")
