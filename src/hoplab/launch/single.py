"""Starting one run, from the command line or from Python."""

import signal
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from hoplab.config.composing import Composer
from hoplab.config.keys import Config
from hoplab.config.library import Library
from hoplab.config.overrides import AUTO_SEARCH, expand, is_for_hydra, key_of, quote
from hoplab.config.schema import check_config
from hoplab.config.unknown_keys import refuse_unknown_keys
from hoplab.data.tables.given_frames import frames_in
from hoplab.errors import HoplabError
from hoplab.launch.deciding import Decider
from hoplab.launch.requeue import requeue_if_warned
from hoplab.machine import load_training_code
from hoplab.runs.job import Job, Run
from hoplab.runs.record import read_stored_record
from hoplab.runs.resuming import find_resume, resume_job
from hoplab.training.progress import show_run


def train(
    *overrides: str, config: Config | None = None, data: Any = None, model: Any = None, trust: bool = False
) -> Run | None:
    """Train one model, as `hoplab train OVERRIDES` does, and return its folder and record.

    Args:
        overrides: As on the command line.
        config: An edited result of `hoplab.compose`, in place of overrides.
        data: In place of a named data set: PyG or networkx data, a list of graphs, a list for each stage,
            a data frame, or several by the names `edges`, `nodes` and `graphs`.
        model: In place of a named model: a torch module, which ends with the best weights, or a class.
        trust: Let the config of a resumed run name any code, such as your own layers.

    Under torchrun, only rank 0 gets the run. The caller's random generators stay as they were.
    """
    load_training_code()
    from hoplab.training.seeding import keeping_random_state

    if AUTO_SEARCH in overrides and config is None:
        return _search(overrides, data, model)
    with keeping_random_state():
        run = launch(_plan_in_python(overrides, config, data, model, trust))
    if run and run.record.status == "interrupted":
        requeue_if_warned(run.signal)
        raise KeyboardInterrupt if run.signal == signal.SIGINT else SystemExit(128 + run.signal)
    return run and replace(run, model=model)


def _search(overrides: Sequence[str], data: Any, model: Any) -> Run:
    from hoplab.launch.auto import search_all

    if model is not None or len(expand(overrides)) > 1:
        raise HoplabError(
            "In Python, search=auto takes no model= and one value for each key. Leave the rest out."
        )
    lines = [*([] if data is None else ["data=python"]), *overrides]
    code, best = search_all(lines, Composer(Library()), data)
    if code > 128:
        raise KeyboardInterrupt if code - 128 == signal.SIGINT else SystemExit(code)
    if not best:
        raise HoplabError("The search left no run. Mend the cause that it printed.")
    return best[0]


def _plan_in_python(
    overrides: Sequence[str], config: Config | None, data: Any, model: Any, trust: bool
) -> Job | Run:
    if config is not None and overrides:
        raise HoplabError("Give overrides or a config, not both. Pass the overrides to hoplab.compose.")
    if config is not None:
        if model is not None:
            config = config | {"model": config["model"] | _given_model(model)}
        check_config(config)
        refuse_unknown_keys(config, list(config))
        planned: Job | Run = Job(config, data=data)
    else:
        has_molecules = "path" in frames_in(data, "data.smiles" in map(key_of, overrides))
        given = [] if data is None else ["data=smiles" if has_molecules else "data=python"]
        if model is not None:
            if named := next(
                (text for text in overrides if key_of(text) in ("model", "model._target_")), None
            ):
                raise HoplabError(f"Both {named} and model= were given. Leave one out.")
            given += [f"model.{key}={quote(value)}" for key, value in _given_model(model).items()]
        lines = overrides if find_resume(overrides) else [*given, *overrides]
        planned = plan(lines, Library(), data, trust, has_model=model is not None)
    return replace(planned, model=model)


def _given_model(model: Any) -> dict[str, str]:
    from hoplab.models.calling import uncompiled  # it imports torch

    model = uncompiled(model)
    name = getattr(model, "__name__", type(model).__name__)
    return {"name": name.lower(), "_target_": "hoplab.models.spec.given_in_python"}


def plan(
    overrides: Sequence[str], library: Library, data: Any = None, trust: bool = False, has_model: bool = False
) -> Job | Run:
    if for_hydra := next(filter(is_for_hydra, overrides), None):
        raise HoplabError(f"{for_hydra} has no effect on one run. Use out=FOLDER, or add -m for a launcher.")
    if folder := find_resume(overrides):
        if isinstance(resumed := resume_job(folder, overrides, trust), Run):
            return resumed
        if not trust:
            load_training_code()
            from hoplab.training.safe_loading import require_harmless

            require_harmless(read_stored_record(folder).config, has_model, to_train=True)
        return replace(resumed, data=data)

    def ask(call: Callable[[Job], Any], job: Job) -> Any:
        """The data is read once, for every question and for the run."""
        nonlocal data
        load_training_code()
        from hoplab.training.sourcing import load_source

        data = load_source(replace(job, data=data))
        return call(replace(job, data=data))

    job = Decider(Composer(library), ask).job(overrides)
    if job.config["search"]:
        raise HoplabError("A search is many runs. Add -m.")
    return replace(job, data=data)


def launch(planned: Job | Run) -> Run | None:
    if isinstance(planned, Run):
        run: Run | None = planned
    else:
        load_training_code()
        from hoplab.launch.ranks import run_job

        run = run_job(planned)
    if run:
        show_run(run)
    return run
