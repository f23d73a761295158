"""A search: trials scored on validation alone, then the best setting tested on fresh seeds."""

import errno
import os
import shlex
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from hoplab.config.composing import Composer
from hoplab.config.keys import flatten, setting
from hoplab.config.overrides import key_of, parse
from hoplab.console import console
from hoplab.errors import HoplabError
from hoplab.hashing import digest
from hoplab.launch import calls
from hoplab.launch.deciding import deciding_apart, job_for
from hoplab.launch.display import SweepDisplay, conclude
from hoplab.launch.plan import SearchPlan, plan_searches
from hoplab.launch.pool import Chain, Pool, alone, open_pool
from hoplab.launch.recipe import write_recipe
from hoplab.launch.slots import plan_slots_here
from hoplab.launch.study import Pruner, SharedStudy
from hoplab.run_files import RECIPE_FILE
from hoplab.runs.job import Job

_POLL_SECONDS = 0.5


def search(overrides: Sequence[str], composer: Composer) -> int:
    """Run each study that the command line asks for, and return the exit code."""
    with deciding_apart(composer) as decider:
        searches = [Search(plan, composer) for plan in plan_searches(overrides, decider)]
    options, display = searches[0].plan.options, SweepDisplay()
    slots = plan_slots_here(
        [entry.sample.config for entry in searches], max(options["trials"], options["final_seeds"])
    )
    with open_pool(slots) as pool:
        try:
            succeeded = [entry.run(pool, display) for entry in searches if not pool.signal]
        except Exception:
            if not pool.signal:
                raise
    code = conclude(display.ended, pool.signal)
    return code or int(not all(succeeded))


class Search:
    folder: Path
    monitor: str
    maximize: bool
    selection: dict[str, Any]

    def __init__(self, plan: SearchPlan, composer: Composer) -> None:
        self.plan, self.composer = plan, composer
        self._first_values = [dimension.examples[0] for dimension in plan.space]
        self.sample = self._job([*self._first_values, *plan.repeats[0]])

    def run(self, pool: Pool, display: SweepDisplay) -> bool:
        """Say whether any trial finished."""
        self._identify(pool)
        options = self.plan.options
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            study = SharedStudy(self.folder, self.plan.space, self.maximize, options["sampler_seed"])
        except OSError as error:
            raise HoplabError(
                f"Cannot write to {self.folder} ({error.strerror}). Choose another out=."
            ) from None
        wanted, done = options["trials"], len(study.trials()) - len(study.trials(TrialState.RUNNING))
        console.print(
            f"Study {self.folder.name}: {wanted} trials ({done} done), {len(pool.slots)} at a time, "
            f"by the mean {self.monitor} of {len(self.plan.repeats)} runs"
        )
        with display.showing("Trials", wanted, done):
            self._run_trials(study, pool, display)
        if pool.signal:
            return False
        if len(study.trials()) < wanted:
            console.print(f"All {len(study.trials())} settings of the space have been tried.")
        if not study.trials(TrialState.COMPLETE):
            console.print("No trial finished, so there is no best setting.")
            return False
        self._test_best(study.study, pool, display)
        return True

    def _job(self, overrides: Sequence[str]) -> Job:
        job = job_for([*self.plan.fixed, *overrides], self.composer)
        return replace(job, in_sweep=True, chosen=self.plan.chosen)

    def _identify(self, pool: Pool) -> None:
        """A study goes on only with the same space, config, data and code."""
        models = [
            text for dimension in self.plan.space for text in dimension.examples if key_of(text) == "model"
        ]
        others = [text for text in self._first_values if key_of(text) != "model"]
        jobs = [self._job([model, *others, *self.plan.repeats[0]]) for model in models] or [self.sample]
        prints = [pool.slots[0].call(calls.identify, job) for job in jobs]
        space = [dimension.text for dimension in self.plan.space]
        name = f"{self.sample.subject}-{digest(prints, space, self.plan.repeats)[:8]}"
        self.folder = self.sample.out / "searches" / name
        _, self.monitor, self.maximize = prints[0]
        # The studies of one search on other folds have the same id, and `compare` makes one row of them.
        shared = [[entry[part] for part in ("data", "protocol", "code")] for entry, _, _ in prints]
        self.selection = {
            "id": digest(shared, setting(self.sample.config), space, self.plan.seeds),
            "study": name,
            "keys": [dimension.name for dimension in self.plan.space],
            "splits": len(self.plan.splits),
        }

    def _run_trials(self, study: SharedStudy, pool: Pool, display: SweepDisplay) -> None:
        """Until none is left. Those of another process are waited for, and taken up if it dies."""
        has_waited = False
        while True:
            trials = iter(partial(study.claim, self.plan.options["trials"]), None)
            try:
                pool.run((self._trial(study, trial) for trial in trials), display)
            finally:
                study.release()
            if pool.signal or not (running := study.trials(TrialState.RUNNING)):
                return
            if not has_waited:
                numbers = ", ".join(str(trial.number) for trial in running)
                console.print(f"Waiting for another process that is running trial {numbers} of this study.")
            has_waited = True
            time.sleep(_POLL_SECONDS)

    def _trial(self, study: SharedStudy, trial: FrozenTrial) -> Chain:
        values = trial.user_attrs["overrides"]
        about = {"study": self.folder.name, "trial": trial.number, "params": _as_params(values)}
        scores: list[float] = []
        for repeat in self.plan.repeats:
            try:
                job = replace(self._job([*values, *repeat, "test=false"]), search=about)
            except HoplabError as error:
                console.print(f"{'failed':<11} trial {trial.number}: {error}")
                study.end(trial, state=TrialState.FAIL)
                return
            # Curves are compared on the first run alone, which all trials make with one seed and split.
            if self.plan.options["prune"] and not scores:
                pruner = Pruner(self.folder, trial._trial_id, self.plan.options["warmup_epochs"])
                job = replace(job, should_prune=pruner)
            record = (yield job).record
            if os.strerror(errno.ENOSPC) in (record.error or ""):  # which says nothing about the setting
                raise HoplabError(
                    f"The disk of {self.folder} is full. Free some room, and run the search again."
                )
            if record.status != "finished":
                study.end(trial, state=TrialState.PRUNED if record.status == "pruned" else TrialState.FAIL)
                return
            scores.append(record.metrics[self.monitor])
        study.end(trial, fmean(scores))

    def _test_best(self, study: Study, pool: Pool, display: SweepDisplay) -> None:
        best, recipe = study.best_trial, self.folder / RECIPE_FILE
        values = best.user_attrs["overrides"]
        summary = f"{self.monitor} {best.value:.4f} in trial {best.number}, the best of {len(study.trials)}"
        one_split = self.plan.splits[0] if len(self.plan.splits) == 1 else []
        write_recipe(recipe, [*self.plan.fixed, *values, *one_split], self.composer.library, summary)
        console.print(f"\n{summary}: {shlex.join(values)}")
        console.print(f"Run it with: {shlex.join(['hoplab', 'train', f'experiment={recipe}'])}\n")
        jobs = [
            replace(self._job([*values, *repeat]), selection=self.selection)
            for repeat in self.plan.final_repeats
        ]
        with display.showing("Final runs", len(jobs)):
            pool.run(map(alone, jobs), display)


def _as_params(values: Sequence[str]) -> dict[str, object]:
    return flatten({key_of(text): parse(text).value() for text in values})
