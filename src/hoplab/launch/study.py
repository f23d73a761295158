"""An Optuna study in a folder, which workers and other machines share."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import optuna
from filelock import BaseFileLock, FileLock, Timeout
from optuna.samplers import RandomSampler, TPESampler
from optuna.storages import JournalStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from hoplab.launch.journal import Journal
from hoplab.launch.space import Dimension
from hoplab.locks import folder_lock, holding

_STUDY = "search"
_REPORT_EVERY_EPOCHS = 10
_TRIALS_BEFORE_PRUNING = 5
# Rounding makes an interval finite too, so the draws for an untried setting have an end.
_DRAWS_PER_TRIAL = 50

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)


class SharedStudy:
    """Whoever runs a trial holds its lock. One that is unfinished and unlocked was cut."""

    def __init__(self, folder: Path, space: Sequence[Dimension], maximize: bool, seed: int) -> None:
        self.folder, self.space, self.seed = folder, space, seed
        self._held: dict[int, BaseFileLock] = {}
        with self._alone():
            self.study = optuna.create_study(
                storage=JournalStorage(Journal(folder)),
                study_name=_STUDY,
                direction="maximize" if maximize else "minimize",
                load_if_exists=True,
            )

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states or None)

    def claim(self, wanted: int) -> FrozenTrial | None:
        """A trial that was cut or else, while there are fewer than `wanted`, one with an untried setting."""
        with self._alone():
            for trial in self.trials(TrialState.RUNNING):
                if self._take(trial.number):
                    return trial
            if len(self.trials()) >= wanted or (trial_to_add := self._untried()) is None:
                return None
            self.study.add_trial(trial_to_add)
            trial = self.trials()[-1]
            return trial if self._take(trial.number) else None

    def end(self, trial: FrozenTrial, score: float | None = None, state: TrialState | None = None) -> None:
        with self._alone():
            self.study.tell(trial.number, score, state)
            self._held.pop(trial.number).release()

    def release(self) -> None:
        """Leave the trials that did not end to whoever comes next."""
        while self._held:
            self._held.popitem()[1].release()

    def _alone(self) -> Any:
        return holding(folder_lock(self.folder), f"is updating the study in {self.folder}")

    def _take(self, number: int) -> bool:
        if number not in self._held:
            lock = FileLock(self.folder / ".trials" / f"{number}.lock", thread_local=False)
            with suppress(Timeout):
                lock.acquire(blocking=False)
                self._held[number] = lock
                return True
        return False

    def _untried(self) -> FrozenTrial | None:
        """TPE's choice or, if that has been tried, a random one. Asking a copy leaves no trial here."""
        earlier = self.trials()
        if len(earlier) >= math.prod(dimension.size for dimension in self.space):
            return None
        tried = {tuple(trial.user_attrs["overrides"]) for trial in earlier}
        distributions = {dimension.name: dimension.distribution for dimension in self.space}
        seed = (self.seed * 1_000_003 + len(earlier)) % 2**32
        sampler = TPESampler(seed=seed, multivariate=True, constant_liar=True)
        copy = optuna.create_study(direction=self.study.direction, sampler=sampler)
        copy.add_trials(earlier)
        for draws in count():
            params = copy.ask(distributions).params
            overrides = [dimension.override(params[dimension.name]) for dimension in self.space]
            if tuple(overrides) not in tried:
                attributes = {"overrides": overrides}
                return create_trial(
                    state=TrialState.RUNNING,
                    params=params,
                    distributions=distributions,
                    user_attrs=attributes,
                )
            if draws == 0:
                copy = optuna.create_study(sampler=RandomSampler(seed))
            elif draws > _DRAWS_PER_TRIAL * len(earlier):
                break
        return None


@dataclass
class Pruner:
    """Stops a trial whose best score so far is below the median of the finished trials at that epoch."""

    folder: Path
    trial_id: int
    warmup_epochs: int
    _reported: int = -1

    def __call__(self, epoch: int, best_score: float) -> bool:
        step = (epoch + 1) // _REPORT_EVERY_EPOCHS * _REPORT_EVERY_EPOCHS
        if step <= max(self._reported, 0):
            return False
        self._reported = step
        trial = optuna.Trial(_worker_study(self.folder, self.warmup_epochs), self.trial_id)
        with warnings.catch_warnings(action="ignore"):  # a resumed trial reports some steps again
            trial.report(best_score, step)
        return trial.should_prune()


@lru_cache(maxsize=2)
def _worker_study(folder: Path, warmup_epochs: int) -> optuna.Study:
    pruner = optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, warmup_epochs, n_min_trials=3)
    return optuna.load_study(study_name=_STUDY, storage=JournalStorage(Journal(folder)), pruner=pruner)
