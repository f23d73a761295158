"""Send a comparison to Weights & Biases: the leaderboard as a table, and a saved workspace around it."""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from hoplab.compare.exports import leaderboard_grid, strict
from hoplab.compare.leaderboard import Comparison
from hoplab.errors import HoplabError

TABLE_NAME = "leaderboard"
_TIMEOUT_SECONDS = 30
_MOST_AXES = 12
_MOST_LINES = 30


@dataclass
class Destination:
    project: str
    entity: str | None
    name: str


def save_dashboard(comparison: Comparison, target: Destination) -> str:
    """Log the leaderboard, save the workspace, and return its address."""
    try:
        # Checked before anything is sent: W&B refuses some names, such as those with emoji.
        workspaces.Workspace(entity="", project="", name=target.name)
    except ValueError:
        raise HoplabError(f"W&B does not accept the name '{target.name}'. Give a plain --name.") from None
    try:
        if not wandb.login(prompt=False, verify=False):
            raise HoplabError(
                "There is no W&B key. Run `wandb login`, or use `hoplab report`, which needs none."
            )
        entity, table_run = _log_leaderboard(comparison, target)
        workspace = workspaces.Workspace(
            entity=entity,
            project=target.project,
            name=target.name,
            sections=_sections(comparison),
            settings=workspaces.WorkspaceSettings(x_axis="epoch", max_runs=_MOST_LINES),
            runset_settings=_runset(comparison, table_run),
        )
        return workspace.save().url
    except wandb.Error as error:
        raise HoplabError(
            f"W&B did not take the dashboard ({error}). Check the key, --entity and --project."
        ) from None


def _log_leaderboard(comparison: Comparison, target: Destination) -> tuple[str, str]:
    """Log the table in a run of its own, and return that run's entity and id."""
    header, lines = leaderboard_grid(comparison)
    # A table's column has one type, but a config key may hold a number here and a word there.
    columns = [_of_one_type(values) for values in zip(*strict(lines), strict=True)]
    table = wandb.Table(columns=[*header], data=[list(line) for line in zip(*columns, strict=True)])
    # This run only carries the table, so it says nothing about the machine.
    settings = wandb.Settings(
        silent=True,
        console="off",
        disable_git=True,
        x_disable_meta=True,
        x_disable_stats=True,
        x_save_requirements=False,
        init_timeout=_TIMEOUT_SECONDS,
    )
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        wandb.init(
            project=target.project,
            entity=target.entity,
            name=target.name,
            group=TABLE_NAME,
            job_type=TABLE_NAME,
            mode="online",
            dir=scratch,
            settings=settings,
        ) as run,
    ):
        run.log({TABLE_NAME: table})
        return run.entity, run.id


def _of_one_type(values: tuple[object, ...]) -> list[object]:
    kinds = {float if type(value) is int else type(value) for value in values if value is not None}
    if len(kinds) <= 1 and not kinds & {list, dict}:
        return list(values)
    return [None if value is None else str(value) for value in values]


def _runset(comparison: Comparison, table_run: str) -> workspaces.RunsetSettings:
    """Just the runs that the leaderboard counts, grouped so that W&B draws each setting's mean."""
    logged = [str(run.record.wandb.get("id")) for run in comparison.ranked if run.record.wandb]
    # wandb-workspaces pastes values into an expression without escaping them.
    ids = [name for name in logged if re.fullmatch(r"[\w-]+", name)]
    first = comparison.boards[0]
    return workspaces.RunsetSettings(
        filters=[workspaces.Metric("ID").isin([table_run, *ids])],
        groupby=[workspaces.Metric("Group"), workspaces.Metric("JobType")],
        order=[workspaces.Ordering(workspaces.Summary(f"val/{first.metric}"), ascending=first.sign < 0)],
    )


def _sections(comparison: Comparison) -> list[workspaces.Section]:
    boards = comparison.boards
    scores = _distinct(f"val/{board.metric}" for board in boards)
    tests = _distinct(f"test/{board.metric}" for board in boards if board.reported == "test")
    keys = _distinct(key for board in boards for key in board.keys if key not in ("code", "trial"))
    axes = [panels.ParallelCoordinatesPlotColumn(panels.Config(key)) for key in keys[:_MOST_AXES]]
    contents: dict[str, list] = {
        "Leaderboard": [panels.WeavePanelSummaryTable(table_name=TABLE_NAME)],
        "Scores": [
            panels.BarPlot(title=name, metrics=[name], groupby_aggfunc="mean", groupby_rangefunc="stddev")
            for name in [*scores, *tests]
        ],
        "Learning curves": [
            panels.LinePlot(
                title=name, x="epoch", y=[name], groupby_aggfunc="mean", groupby_rangefunc="stddev"
            )
            for name in _distinct([*scores, "val/loss", "train/loss"])
        ],
        "Settings": [
            *(
                panels.ParallelCoordinatesPlot(
                    title=name,
                    columns=[*axes, panels.ParallelCoordinatesPlotColumn(panels.SummaryMetric(name))],
                )
                for name in scores
            ),
            panels.RunComparer(diff_only=True),
        ],
    }
    return [
        workspaces.Section(
            name=name,
            panels=members,
            is_open=True,
            layout_settings=workspaces.SectionLayoutSettings(columns=min(len(members), 3), rows=1),
        )
        for name, members in contents.items()
    ]


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
