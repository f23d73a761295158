"""`search=auto`: models and baselines, cheapest first, until the time is up. Only the best is tested."""

import json
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hoplab.config.composing import Composer
from hoplab.config.keys import REPEAT_KEYS, setting
from hoplab.config.overrides import expand, key_of, parse
from hoplab.console import console, printable
from hoplab.errors import HoplabError
from hoplab.hashing import digest
from hoplab.launch import calls
from hoplab.launch.deciding import NAMING_A_MODEL, Decider
from hoplab.launch.display import SweepDisplay, conclude
from hoplab.launch.pool import Chain, Pool, alone, open_pool
from hoplab.launch.slots import plan_slots_here
from hoplab.runs.job import Job, Run
from hoplab.training.progress import show_run

_MOST_AT_ONCE = 8


def search_all(overrides: Sequence[str], composer: Composer, data: Any = None) -> tuple[int, list[Run]]:
    """The exit code, and the best run for each combination of the swept values."""
    combinations, display, best = expand(overrides), SweepDisplay(), []
    sample = composer.compose(
        [text for text in combinations[0] if not key_of(text).startswith(("task.", "model."))]
    )
    with open_pool(plan_slots_here([sample], _MOST_AT_ONCE)) as pool:
        decider = Decider(composer, lambda call, job: pool.slots[0].call(call, replace(job, data=data)))
        for lines in combinations:
            if not pool.signal and (run := AutoSearch(lines, decider, data).run(pool, display)):
                best.append(run)
    code = conclude(display.ended, pool.signal, compares=len(best) > 1)
    for run in best:
        show_run(replace(run, notice=None))
    return code or int(len(best) < len(combinations)), best


@dataclass(frozen=True)
class Deadline:
    """As a job's `should_prune`, it ends a trial that is still running."""

    at: float

    def __call__(self, epoch: int = 0, score: float = 0) -> bool:
        return time.time() > self.at


class AutoSearch:
    def __init__(self, overrides: Sequence[str], decider: Decider, data: Any) -> None:
        about_search = [text for text in overrides if key_of(text).partition(".")[0] == "search"]
        self.decider, self.data = decider, data
        self.options = decider.composer.compose(about_search)["search"]
        self.deadline = Deadline(time.time() + 60 * self.options["minutes"])
        self.fixed = decider.with_task([text for text in overrides if text not in about_search])
        self.default = decider.job(self.fixed)
        task = self.default.config["task"]["name"]
        if task not in self.options["networks"]:
            raise HoplabError(f"search=auto has no candidates for task={task}. Use search=custom.")
        self.baselines, self.networks = (self.options[kind][task] for kind in ("baselines", "networks"))
        repeats = [text for text in self.fixed if key_of(text) in REPEAT_KEYS]
        self.id = digest(sorted(set(self.fixed) - set(repeats)), self.options)
        self.study = f"auto-{self.default.subject.split('-', 1)[1]}-{digest(self.id, repeats)[:8]}"
        self.finished: list[tuple[list[str], Run]] = []
        self._tried: set[str] = set()
        self._left = 0  # for want of time

    def run(self, pool: Pool, display: SweepDisplay) -> Run | None:
        console.print(f"Study {self.study}: {self.options['minutes']:g} minutes, {len(pool.slots)} at a time")
        for line in pool.slots[0].call(calls.introduce, replace(self.default, data=self.data)):
            console.print(printable(line))
        with display.showing("Trials", None):
            pool.run(self._candidates(), display)
            pool.run(self._variations(), display)
        if pool.signal:
            return None
        if self._left:
            console.print(f"There was no time for {self._left} more trials. For those, raise search.minutes.")
        if not self.finished:
            console.print("No trial finished, so there is no best model.")
            return None
        lines, trial = max(self.finished, key=_merit)
        score = f"val/{trial.record.metric}"
        summary = f"{score} {trial.metrics[score]:.4f}, the best of {len(self.finished)}"
        console.print(f"\n{summary}: {shlex.join(lines)}")
        with display.showing("Test", 1):
            pool.run([alone(self._tested(trial))], display)
        return display.ended[-1][1] if display.ended[-1][1].record.status == "finished" else None

    def _candidates(self) -> Iterator[Chain]:
        """The default always runs to its end, so that the search is no worse on validation."""
        quickest, *others = (shlex.split(text) for text in self.baselines)
        yield self._trial(quickest, is_baseline=True, may_be_cut=False)
        yield self._trial(list(self.default.chosen.overrides), may_be_cut=False)
        yield from (self._trial(lines, is_baseline=True) for lines in others)
        if not {key_of(text) for text in self.fixed} & {*NAMING_A_MODEL}:
            # These follow the default's model and preset, and fit a preset to what the user asked for.
            adaptations = self.default.chosen.overrides[2:]
            for text in self.networks:
                yield self._trial(_changed(shlex.split(text), adaptations if "preset=auto/" in text else []))

    def _variations(self) -> Iterator[Chain]:
        """Each is a change to the best network so far."""
        for text in self.options["variations"]:
            if networks := [entry for entry in self.finished if entry[1].record.parameters]:
                yield self._trial(_changed(max(networks, key=_merit)[0], shlex.split(text)))

    def _trial(self, lines: list[str], is_baseline: bool = False, may_be_cut: bool = True) -> Chain:
        fixed = [text for text in self.fixed if not (is_baseline and _is_about_network(key_of(text)))]
        lines = [text for text in lines if key_of(text) not in map(key_of, fixed)]
        if may_be_cut and self.deadline():
            self._left += 1
            return
        try:
            job = self.decider.job([*lines, *fixed, "test=false"])
        except HoplabError as error:
            console.print(f"{'left out':<11} {shlex.join(lines)}: {error}")
            return
        if (name := json.dumps(setting(job.config), sort_keys=True)) in self._tried:
            return
        params = {key_of(text): parse(text).value() for text in lines}
        about = {"study": self.study, "trial": len(self._tried), "params": params}
        self._tried.add(name)
        deadline = self.deadline if may_be_cut else None
        run = yield replace(job, data=self.data, in_sweep=True, search=about, should_prune=deadline)
        self._left += run.record.status == "pruned"
        if run.record.status == "finished":
            self.finished.append((lines, run))

    def _tested(self, trial: Run) -> Job:
        """It goes on from the trial's last checkpoint, so nothing is trained twice."""
        config = trial.record.config | {"resume": str(trial.folder), "test": self.default.config["test"]}
        keys = sorted({key_of(text) for lines, _ in self.finished for text in lines})
        selection = {"id": self.id, "study": self.study, "keys": keys, "splits": 1}
        command = trial.record.command.removesuffix(" test=false")
        return Job(config, command, self.data, in_sweep=True, selection=selection)


def _changed(lines: Sequence[str], changes: Sequence[str]) -> list[str]:
    return list({key_of(text): text for text in [*lines, *changes]}.values())


def _is_about_network(key: str) -> bool:
    return key.partition(".")[0] in ("model", "preset", "init_from")


def _merit(entry: tuple[list[str], Run]) -> tuple[float, int]:
    """Among equals, the earlier trial wins."""
    record = entry[1].record
    assert record.search is not None
    return record.info(record.metric).sign * record.metrics[f"val/{record.metric}"], -record.search["trial"]
