"""Composing a config with Hydra, and turning Hydra's errors into short ones."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import ConfigCompositionException, HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from hoplab.config.keys import SHIPPED_MODULES, Config, flatten
from hoplab.config.library import SHIPPED, Library
from hoplab.config.overrides import key_of, parse, quote
from hoplab.config.presets import Defaults, choose_defaults
from hoplab.config.schema import RULES, check_config
from hoplab.config.unknown_keys import refuse_unknown_keys
from hoplab.errors import HoplabError, unknown

_PACKAGE_LINE = re.compile(rb"\s*#\s*@package\b")


def compose(*overrides: str, library: Library | None = None) -> Config:
    """The plain, checked config that `hoplab train OVERRIDES` would run."""
    return to_plain(compose_with_hydra(overrides, library or Library()))


class Composer:
    """Composes many configs. Those that differ only in plain values share one pass through Hydra."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._composed: dict[tuple[str, ...], DictConfig] = {}

    def compose(self, overrides: Sequence[str], number: int = 0) -> Config:
        """`number` is the job's place in its sweep."""
        parsed = [parse(text) for text in overrides]
        if any(entry.is_delete() or isinstance(entry.value(), dict) for entry in parsed):
            return to_plain(compose_with_hydra(overrides, self.library), number)
        values = {
            entry.key_or_group: entry.value()
            for entry in parsed
            if not _shapes_config(entry.key_or_group, self.library)
        }
        shape = tuple(text.partition("=")[0] if key_of(text) in values else text for text in overrides)
        if shape not in self._composed or _reads_hydra(self._composed[shape]):
            self._composed[shape] = compose_with_hydra(overrides, self.library)
        for key, value in values.items():
            OmegaConf.update(self._composed[shape], key, value)
        return to_plain(self._composed[shape], number)

    def compose_groups(self, *choices: str) -> Config:
        """With no value filled in or checked."""
        composed = cast(Config, OmegaConf.to_container(compose_with_hydra(choices, self.library)))
        return {key: value for key, value in composed.items() if key != "hydra"}


def config_without_task(overrides: Sequence[str], composer: Composer) -> Config | None:
    """A config to load the data with, if only the data can tell its task. Shipped sets name theirs."""
    if any(key_of(text) in ("task", "experiment") for text in overrides):
        return None
    config = composer.compose([text for text in overrides if _is_about_data(key_of(text))])
    is_shipped = config["data"]["_target_"].rpartition(".")[0] in SHIPPED_MODULES
    return None if is_shipped or config["task"]["name"] != "node" else config


def compose_with_hydra(overrides: Sequence[str], library: Library) -> DictConfig:
    """The config with its `hydra` node, which holds the chosen options and the launcher."""
    with hydra_overrides(overrides, library) as (lines, defaults):
        composed = hydra.compose(library.config_name, lines, return_hydra_config=True)
    _check_keys(composed, overrides)
    if defaults.task_keys is not None:
        given = {key_of(text) for text in overrides}
        with open_dict(composed.task):
            for key in [key for key in composed.task if key not in defaults.task_keys]:
                if f"task.{key}" not in given:
                    del composed.task[key]
    return composed


@contextmanager
def hydra_overrides(overrides: Sequence[str], library: Library) -> Iterator[tuple[list[str], Defaults]]:
    """Set Hydra up, and yield the overrides as it must get them, with the defaults that they imply."""
    with ExitStack() as stack:
        folders, lines = [SHIPPED, *library.user_folders], []
        folders.remove(library.primary_folder)
        for text in overrides:
            if key_of(text) == "experiment" and (recipe := _loose_recipe(text, library)):
                folders.append(stack.enter_context(_recipe_folder(recipe)))
                lines.append("experiment=_given")
            else:
                lines.append(_checked(text, library))
        search_path = "hydra.searchpath=[" + ",".join(quote(f"file://{folder}") for folder in folders) + "]"
        stack.enter_context(hydra_context(library.primary_folder))
        try:
            shaping = (*(text for text in lines if _shapes_config(key_of(text), library)), search_path)
            defaults = _defaults(shaping, library) if folders else _shipped_defaults(shaping)
            if defaults.parent_task:
                lines.append(f"task@_global_={defaults.parent_task}")
            if defaults.preset and "preset" not in map(key_of, lines):
                lines.append(f"preset={defaults.preset}")
            yield [*lines, search_path], defaults
        except MissingConfigException as error:
            raise HoplabError(f"{str(error).splitlines()[0]}. Mend that name, or add the file.") from None
        except ConfigCompositionException as error:
            raise _explain(error, overrides, library) from None
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            raise HoplabError(f"Cannot read the config: {' '.join(str(error).split())}") from None


def to_plain(composed: DictConfig, number: int = 0) -> Config:
    try:
        with _hydra_resolver(composed, number) if _reads_hydra(composed) else nullcontext():
            sections = {str(key): composed[key] for key in composed if key != "hydra"}
            config: Config = {
                key: OmegaConf.to_container(part, resolve=True, throw_on_missing=True)
                if OmegaConf.is_config(part)
                else part
                for key, part in sections.items()
            }
    except MissingMandatoryValue as error:
        raise HoplabError(f"{error.full_key} needs a value. Add {error.full_key}=VALUE.") from None
    except OmegaConfBaseException as error:
        raise HoplabError(f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}.") from None
    config.setdefault("scheduler", None)
    config.setdefault("search", None)
    config["out"] = str(config["out"])
    check_config(config)
    data = config["data"]
    data["name"] = str(data["name"] or data["_target_"].rpartition(".")[2])  # unnamed, it goes by its class
    return config


@contextmanager
def hydra_context(folder: Path = SHIPPED) -> Iterator[None]:
    """Set Hydra up for one composition, even inside a program that uses it too."""
    state = GlobalHydra.instance()
    theirs, state.hydra = state.hydra, None
    try:
        with hydra.initialize_config_dir(str(folder), job_name="hoplab", version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = theirs


@contextmanager
def _hydra_resolver(composed: DictConfig, number: int) -> Iterator[None]:
    """Let `${hydra:...}` read this composition, and then that of any program around us again."""
    composed.hydra.job.num, composed.hydra.job.id = number, str(number)
    composed.hydra.runtime.output_dir = "${out}"  # the run's own folder is named after its config
    state = HydraConfig.instance()
    theirs = state.cfg
    state.set_config(composed)
    try:
        yield
    finally:
        state.cfg = theirs


def _check_keys(composed: DictConfig, overrides: Sequence[str]) -> None:
    """A top-level key of the user's own is one that they add with a +, or that an interpolation reads."""
    raw = {
        str(key): value
        for key, value in cast(Config, OmegaConf.to_container(composed)).items()
        if key != "hydra"
    }
    added = [key_of(text).partition(".")[0] for text in overrides if text.startswith("+")]
    refuse_unknown_keys(raw, [*added, *re.findall(r"\$\{\.*(\w+)", str(raw))])


def _defaults(shaping: Sequence[str], library: Library) -> Defaults:
    chosen = hydra.compose(library.config_name, list(shaping), return_hydra_config=True)
    if not {"model", "data", "task", "trainer"} <= set(chosen):
        raise HoplabError(
            f"The config {library.config_name} lacks hoplab's keys. Begin it with: defaults: [config, _self_]"
        )
    for group in ("model", "data", "task", "trainer"):
        if not OmegaConf.is_dict(chosen[group]):
            raise HoplabError(
                f"A file sets {group} to {chosen[group]!r}, which would replace all its keys. To choose a "
                f"{group}, write: defaults: [override /{group}: {chosen[group]}]"
            )
    return choose_defaults(chosen, library)


@cache
def _shipped_defaults(shaping: tuple[str, ...]) -> Defaults:
    """Unlike a user's files, shipped ones do not change while a program runs."""
    return _defaults(shaping, Library())


def _reads_hydra(composed: DictConfig) -> bool:
    return "${hydra:" in str(composed)


def _shapes_config(key: str, library: Library) -> bool:
    """Whether the key can change which files are composed."""
    return key in library.groups or key in ("model._target_", "task._target_")


def _is_about_data(key: str) -> bool:
    return key == "task.target" or not key.startswith("task.")


def _loose_recipe(text: str, library: Library) -> Path | None:
    """The file that `experiment=` names, if Hydra would not find it or would not apply its keys."""
    name = text.partition("=")[2]
    if name.endswith((".yaml", ".yml")):
        return Path(name)
    paths = (folder / "experiment" / f"{name}.yaml" for folder in library.user_folders)
    path = next(filter(Path.is_file, paths), None)
    if path is None or _PACKAGE_LINE.match(path.read_bytes()):
        return None
    library.check_option("experiment", name)
    return path


@contextmanager
def _recipe_folder(recipe: Path) -> Iterator[Path]:
    if not recipe.is_file():
        raise HoplabError(f"experiment={recipe} is not a file. Check the path.")
    with TemporaryDirectory() as folder:
        Path(folder, "experiment").mkdir()
        text = recipe.read_bytes().removeprefix(codecs.BOM_UTF8)
        # Hydra reads that line only at the very top, and without it puts all keys under `experiment`.
        header = b"" if _PACKAGE_LINE.match(text) else b"# @package _global_\n"
        Path(folder, "experiment", "_given.yaml").write_bytes(header + text)
        yield Path(folder)


def _checked(text: str, library: Library) -> str:
    override = parse(text)
    if override.is_sweep_override():
        raise HoplabError(
            f"{text} has several values. Add -m to sweep over them, or quote text as KEY=\"'a,b'\"."
        )
    key = override.key_or_group
    if key == "hydra/launcher" and str(override.value()).startswith("submitit") and not find_spec("submitit"):
        raise HoplabError(f"{text} needs an extra. Install hydra-submitit-launcher, or hoplab with [slurm].")
    if key == "preset" and override.is_delete():
        return "preset=[]"
    if override.is_delete() and (key in RULES or key in ("model", "data", "task", "optimizer")):
        raise HoplabError(f"{key} cannot be removed. Give it a value.")
    if key in library.groups and not override.is_delete() and not isinstance(override.value(), dict):
        if override.value() is None and key in ("scheduler", "experiment", "search", "preset"):
            return f"{key}=[]"  # Hydra's spelling of "none of this group"
        library.check_option(key, str(override.value()))
        return f"{key}={override.get_value_element_as_str()}"
    line = override.input_line or text
    # A preset or a parent task may already have the key that is being added.
    return f"+{line}" if override.is_add() and "/" not in key and "@" not in key else line


def _explain(error: ConfigCompositionException, overrides: Sequence[str], library: Library) -> HoplabError:
    message = str(error)
    missing = next((text for text in overrides if f"Could not override '{key_of(text)}'" in message), None)
    if missing is None:
        return HoplabError(" ".join(f"{message} {error.__cause__ or ''}".split()))
    key = key_of(missing)
    chosen = compose_with_hydra(
        [text for text in overrides if _shapes_config(key_of(text), library)], library
    )
    known = flatten(cast(Config, OmegaConf.to_container(chosen)))
    section = key.partition(".")[0]
    choices = [name for name in known if name.startswith(f"{section}.")]
    if not choices and section in library.groups and section != key:
        return HoplabError(f"{key} needs a {section}. Add {section}={'|'.join(library.groups[section])}.")
    if not choices:
        choices = sorted({name.partition(".")[0] for name in known} - {"hydra"} | set(library.groups))
    return HoplabError(f"{unknown('key', key, choices)} To add a key, write +{missing}")
