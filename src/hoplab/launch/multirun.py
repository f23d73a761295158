"""`-m`: every combination of the swept values, or a search."""

from collections.abc import Sequence
from dataclasses import replace

from hoplab.config.composing import Composer
from hoplab.config.library import Library
from hoplab.config.overrides import expand, is_for_hydra, key_of, parse
from hoplab.console import console
from hoplab.errors import HoplabError
from hoplab.launch.deciding import deciding_apart
from hoplab.launch.display import SweepDisplay, conclude
from hoplab.launch.pool import alone, open_pool
from hoplab.launch.slots import plan_slots_here


def multirun(overrides: Sequence[str], library: Library) -> int:
    """Return the exit code."""
    given = {key_of(text): text for text in overrides}
    if "resume" in given:
        raise HoplabError(
            "resume= continues one run, without -m. To continue a sweep, run its command again."
        )
    for_hydra = [text for text in overrides if is_for_hydra(text)]
    overrides = [text for text in overrides if text not in for_hydra]
    uses_launcher = given.get("hydra/launcher", "hydra/launcher=basic") != "hydra/launcher=basic"
    if for_hydra and not uses_launcher and "hydra/launcher" not in given:
        raise HoplabError(
            f"{for_hydra[0]} has no effect here. Runs go to out=FOLDER, and searches use search=."
        )
    composer, display = Composer(library), SweepDisplay()

    if "search" in given and parse(given["search"]).value() is not None:
        if uses_launcher:
            raise HoplabError(
                "A search takes no launcher. Start the same command in each allocation, with a shared out."
            )
        from hoplab.launch.auto import search_all
        from hoplab.launch.search import search

        is_auto = "minutes" in composer.compose(expand([given["search"]])[0])["search"]
        return search_all(overrides, composer)[0] if is_auto else search(overrides, composer)

    with deciding_apart(composer) as decider:
        jobs = [replace(decider.job(lines, n), in_sweep=True) for n, lines in enumerate(expand(overrides))]
    if uses_launcher:
        from hoplab.launch.launcher import launch_with_hydra

        launch_with_hydra(jobs, for_hydra, display)
        return conclude(display.ended, 0)
    slots = plan_slots_here([job.config for job in jobs], len(jobs))
    console.print(f"{len(jobs)} jobs, {len(slots)} at a time")
    with open_pool(slots) as pool, display.showing("Jobs", len(jobs)):
        pool.run(map(alone, jobs), display)
    return conclude(display.ended, pool.signal)
