"""Sorting a search's command line into what is fixed, searched, averaged over, and studied apart."""

from collections.abc import Sequence
from dataclasses import dataclass

from hoplab.config.keys import REPEAT_KEYS, Config
from hoplab.config.overrides import expand, key_of, parse
from hoplab.errors import HoplabError
from hoplab.launch.deciding import Decider
from hoplab.launch.space import Dimension, from_yaml
from hoplab.runs.job import Choice

# Scores on other data or tasks cannot be ranked against each other, so each value gets a study.
_STUDIED_APART = ("search", "data", "data.name", "task")


@dataclass(frozen=True)
class SearchPlan:
    """One study."""

    options: Config  # the config's `search` section
    fixed: list[str]
    space: list[Dimension]
    seeds: list[int]
    splits: list[list[str]]  # overrides for each fold or draw of the data
    chosen: Choice

    @property
    def repeats(self) -> list[list[str]]:
        """The runs that a trial's score is the mean of."""
        return [[*split, f"seed={seed}"] for seed in self.seeds for split in self.splits]

    @property
    def final_repeats(self) -> list[list[str]]:
        """At least `final_seeds` runs, the same number on each split, with seeds that no trial used."""
        first, count = max(self.seeds) + 1, -(-self.options["final_seeds"] // len(self.splits))
        return [[*split, f"seed={seed}"] for seed in range(first, first + count) for split in self.splits]


def plan_searches(overrides: Sequence[str], decider: Decider) -> list[SearchPlan]:
    apart = [text for text in overrides if key_of(text) in _STUDIED_APART]
    shared = [text for text in overrides if text not in apart]
    return [plan for chosen in expand(apart) for plan in _plan([*chosen, *shared], decider)]


def _plan(overrides: Sequence[str], decider: Decider) -> list[SearchPlan]:
    composer = decider.composer
    repeats = {key_of(text): text for text in overrides if key_of(text) in REPEAT_KEYS}
    swept = [text for text in overrides if key_of(text) not in repeats and parse(text).is_sweep_override()]
    fixed = [text for text in overrides if key_of(text) not in repeats and text not in swept]
    about_search = [text for text in fixed if key_of(text).partition(".")[0] == "search"]
    options = composer.compose(about_search)["search"]

    # The command line wins over the file, whether it gives a key another range or one value.
    given = {key_of(text) for text in overrides}
    space = [text for text in from_yaml(options["space"]) if key_of(text) not in given] + swept
    if not space:
        raise HoplabError(
            "The search space is empty. Add a range, such as 'optimizer.lr=interval(0.001,0.1)'."
        )
    fixed = [text for text in fixed if text not in about_search]
    if options["model"] and not given & {"model", "experiment"}:
        fixed.insert(0, f"model={options['model']}")

    fixed = decider.with_task(fixed)

    dimensions = [Dimension(text) for text in space]
    first = [dimension.examples[0] for dimension in dimensions]
    for example in (text for dimension in dimensions for text in dimension.examples):
        composer.compose([*fixed, *(text for text in first if key_of(text) != key_of(example)), example])

    splits = expand([text for key, text in repeats.items() if key != "seed"])
    default_seeds = f"seed=range({options['seeds'] if len(splits) == 1 or options['per_fold'] else 1})"
    seeds = [
        composer.compose([*fixed, *first, *seed])["seed"]
        for seed in expand([repeats.get("seed", default_seeds)])
    ]
    groups = [[split] for split in splits] if options["per_fold"] else [splits]
    chosen = [decider.choice([*fixed, *first, *group[0]]) for group in groups]
    return [
        SearchPlan(options, [*choice.overrides, *fixed], dimensions, seeds, group, choice)
        for choice, group in zip(chosen, groups, strict=True)
    ]
