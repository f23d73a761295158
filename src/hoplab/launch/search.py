"""A search: trials scored on validation alone, then the best setting tested on fresh seeds."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

from filelock import Timeout
from optuna import Study, Trial
from optuna.trial import TrialState

from hoplab.config.composing import Composer
from hoplab.config.keys import flatten
from hoplab.config.overrides import key_of, parse
from hoplab.console import console
from hoplab.errors import HoplabError
from hoplab.hashing import digest
from hoplab.launch import calls
from hoplab.launch.display import SweepDisplay, conclude
from hoplab.launch.jobs import make_job
from hoplab.launch.plan import SearchPlan, plan_searches
from hoplab.launch.pool import Chain, Pool, alone, open_pool
from hoplab.launch.recipe import write_recipe
from hoplab.launch.slots import plan_slots_here
from hoplab.launch.study import Pruner, open_study, unfinished_trials
from hoplab.runs.job import Job, Run
from hoplab.runs.record import run_lock

RECIPE_FILE = "best.yaml"


def search(overrides: Sequence[str], composer: Composer) -> int:
    """Run each study that the command line asks for, and return the exit code."""
    searches = [Search(plan, composer) for plan in plan_searches(overrides, composer)]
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
    if options["per_fold"] and not code:
        _show_nested_estimate(searches)
    return code or int(not all(succeeded))


class Search:
    folder: Path
    monitor: str
    maximize: bool

    def __init__(self, plan: SearchPlan, composer: Composer) -> None:
        self.plan, self.composer = plan, composer
        self._first_values = [dimension.examples[0] for dimension in plan.space]
        self.sample = self._job([*self._first_values, *plan.repeats[0]])
        self.final_runs: list[Run] = []

    def run(self, pool: Pool, display: SweepDisplay) -> bool:
        """Say whether any trial finished."""
        self._identify(pool)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = run_lock(self.folder).acquire(timeout=2)
        except Timeout:
            raise HoplabError(
                f"The study in {self.folder} is already running. Wait for it, or stop it."
            ) from None
        except OSError as error:
            raise HoplabError(
                f"Cannot write to {self.folder} ({error.strerror}). Choose another out=."
            ) from None
        with lock:
            study = open_study(self.folder, self.maximize, self.plan.options["sampler_seed"])
            wanted, done = self.plan.options["trials"], len(study.trials) - len(unfinished_trials(study))
            console.print(
                f"Study {self.folder.name}: {wanted} trials ({done} done), {len(pool.slots)} at a time, "
                f"by the mean {self.monitor} of {len(self.plan.repeats)} runs"
            )
            with display.showing("Trials", wanted, done):
                pool.run(self._trials(study), display)
            if pool.signal:
                return False
            if not study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
                console.print("No trial finished, so there is no best setting.")
                return False
            self._test_best(study, pool, display)
            return True

    def _job(self, overrides: Sequence[str]) -> Job:
        return make_job([*self.plan.fixed, *overrides], self.composer)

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

    def _trials(self, study: Study) -> Iterator[Chain]:
        for trial in unfinished_trials(study):
            yield self._trial(study, trial)
        for _ in range(self.plan.options["trials"] - len(study.trials)):
            yield self._trial(study, study.ask())

    def _trial(self, study: Study, trial: Trial) -> Chain:
        values = [dimension.suggest(trial) for dimension in self.plan.space]
        trial.set_user_attr("overrides", values)
        about = {"study": self.folder.name, "trial": trial.number, "params": _as_params(values)}
        scores: list[float] = []
        for repeat in self.plan.repeats:
            try:
                job = replace(self._job([*values, *repeat, "test=false"]), search=about)
            except HoplabError as error:
                console.print(f"{'failed':<11} trial {trial.number}: {error}")
                study.tell(trial, state=TrialState.FAIL)
                return
            # Curves are compared on the first run alone, which all trials make with one seed and split.
            if self.plan.options["prune"] and not scores:
                pruner = Pruner(self.folder, trial._trial_id, self.plan.options["warmup_epochs"])
                job = replace(job, should_prune=pruner)
            record = (yield job).record
            if record.status != "finished":
                study.tell(trial, state=TrialState.PRUNED if record.status == "pruned" else TrialState.FAIL)
                return
            scores.append(record.metrics[self.monitor])
        study.tell(trial, fmean(scores))

    def _test_best(self, study: Study, pool: Pool, display: SweepDisplay) -> None:
        best, recipe = study.best_trial, self.folder / RECIPE_FILE
        values = best.user_attrs["overrides"]
        summary = f"{self.monitor} {best.value:.4f} in trial {best.number}, the best of {len(study.trials)}"
        one_split = self.plan.splits[0] if len(self.plan.splits) == 1 else []
        write_recipe(recipe, [*self.plan.fixed, *values, *one_split], self.composer.library, summary)
        console.print(f"\n{summary}: {shlex.join(values)}")
        console.print(f"Run it with: {shlex.join(['hoplab', 'train', f'experiment={recipe}'])}\n")
        jobs, before = (
            [self._job([*values, *repeat]) for repeat in self.plan.final_repeats],
            len(display.ended),
        )
        with display.showing("Final runs", len(jobs)):
            pool.run(map(alone, jobs), display)
        self.final_runs = [run for _, run in display.ended[before:]]


def _as_params(values: Sequence[str]) -> dict[str, object]:
    return flatten({key_of(text): parse(text).value() for text in values})


def _show_nested_estimate(searches: Sequence[Search]) -> None:
    """Each fold chose its own setting, so the table has no row for their mean."""
    for subject in dict.fromkeys(entry.sample.subject for entry in searches):
        folds = [
            entry.final_runs for entry in searches if entry.sample.subject == subject and entry.final_runs
        ]
        key = f"test/{folds[0][0].record.metric}" if folds else ""
        if len(folds) > 1 and key in folds[0][0].metrics:
            means = [fmean(run.metrics[key] for run in runs) for runs in folds]
            console.print(
                f"{subject}, chosen within each fold: "
                f"{key} {fmean(means):.4f} ± {stdev(means):.4f} over {len(means)} folds"
            )
