"""An Optuna study in a journal file, which the parent and its workers share."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.study import StudyDirection

JOURNAL_FILE = "journal.log"
_STUDY = "search"
_REPORT_EVERY_EPOCHS = 10
_TRIALS_BEFORE_PRUNING = 5

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)


def open_study(folder: Path, maximize: bool, sampler_seed: int) -> optuna.Study:
    direction = StudyDirection.MAXIMIZE if maximize else StudyDirection.MINIMIZE
    study = optuna.create_study(
        storage=_storage(folder), study_name=_STUDY, direction=direction, load_if_exists=True
    )
    # With the same seed, a study that is taken up again would draw its first trials once more.
    seed = (sampler_seed + len(study.trials)) % 2**32
    study.sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
    return study


def unfinished_trials(study: optuna.Study) -> list[optuna.Trial]:
    running = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.RUNNING])
    return [optuna.Trial(study, trial._trial_id) for trial in running]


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
    return optuna.load_study(study_name=_STUDY, storage=_storage(folder), pruner=pruner)


def _storage(folder: Path) -> JournalStorage:
    # Optuna's own lock is a file that outlives a killed process. This one dies with it.
    lock: Any = FileLock(folder / ".journal.lock")
    return JournalStorage(JournalFileBackend(str(folder / JOURNAL_FILE), lock))
