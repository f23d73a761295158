"""Group runs into ranked settings, one board for each problem that they can be compared on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import comb
from statistics import fmean
from typing import Any, TypeVar

from hoplab.compare.collect import Collection, StoredRun
from hoplab.compare.differences import MODEL, differing_keys, labels, show
from hoplab.compare.filters import matching
from hoplab.compare.protocols import problem, titles
from hoplab.compare.statistics import ALPHA, Contrast, Scores, Summary, contrast, holm, summarize
from hoplab.config.keys import flatten, setting
from hoplab.errors import unknown
from hoplab.metric_info import MetricInfo

Key = TypeVar("Key", bound=Hashable)
PER_FOLD = "per fold"


@dataclass(eq=False)
class Row:
    """One setting, with one finished run for each of its seeds and splits."""

    runs: list[StoredRun]
    setting: dict[str, Any]
    val: Summary
    test: Summary | None
    failed: int
    """Seeds and folds that failed and never finished. The mean is that of the survivors."""
    is_nested: bool = False
    """A search chose its setting within each fold."""
    rank: int = 0
    label: str = ""
    contrast: Contrast | None = None
    """Against the board's reference, with the p-value corrected for the whole board."""

    @property
    def p(self) -> float | None:
        return self.contrast.p if self.contrast else None

    @property
    def significant(self) -> bool:
        return self.p is not None and self.p < ALPHA


@dataclass(eq=False)
class Board:
    """Settings that met the same task, data and way of splitting, best on validation first."""

    title: str
    metric: str
    rows: list[Row]
    keys: list[str]
    """The config keys that differ between the rows."""
    reference: Row
    has_baseline: bool
    study: str | None

    @property
    def info(self) -> MetricInfo:
        return self.reference.runs[0].record.info(self.metric)

    @property
    def sign(self) -> int:
        return self.info.sign

    @property
    def reported(self) -> str:
        """The part of the data whose scores are tested."""
        return "test" if self.reference.test else "val"

    @property
    def has_uneven_splits(self) -> bool:
        return len({frozenset(run.split for run in row.runs) for row in self.rows}) > 1

    def score(self, row: Row) -> Summary | None:
        return row.test if self.reported == "test" else row.val

    def top(self, count: int | None) -> list[Row]:
        """The first `count` rows, and the reference wherever it ranks."""
        return [row for row in self.rows if not count or row.rank <= count or row is self.reference]


@dataclass
class Comparison:
    boards: list[Board]
    unranked: list[tuple[StoredRun, str]] = field(default_factory=list)
    """Runs that are in no row, each with the reason."""
    skipped: list[str] = field(default_factory=list)

    @property
    def ranked(self) -> list[StoredRun]:
        return [run for board in self.boards for row in board.rows for run in row.runs]

    @property
    def counts(self) -> dict[str, int]:
        reasons = Counter(reason for _, reason in self.unranked)
        damaged = {"damaged": len(self.skipped)} if self.skipped else {}
        return {"ranked": len(self.ranked), **reasons, **damaged}


def compare(
    found: Collection, where: Sequence[str] = (), baseline: Sequence[str] = (), metric: str | None = None
) -> Comparison:
    """Rank the runs that meet `where`, and test each setting against `baseline`, or else the best."""
    runs = matching(found.runs, where)
    finished = [run for run in runs if run.record.status == "finished"]
    if metric and finished:
        _check_metric(metric, finished)
    scored = [run for run in finished if run.score(f"val/{metric or run.record.metric}") is not None]
    baselines = set(matching(scored, baseline)) if baseline and scored else set()
    nested = _nested_searches(runs)
    failed = (run for run in runs if run.record.status == "failed")
    failures = _group(failed, lambda run: _row_key(run, nested)[0])

    problems = list(_group(scored, lambda run: problem(run, metric)).values())
    boards = [
        _board(title, members, metric or members[0].record.metric, baselines, failures, nested)
        for title, members in zip(titles(problems), problems, strict=True)
    ]
    boards.sort(key=lambda board: (board.study is not None, board.title.casefold()))

    ranked = {run for board in boards for row in board.rows for run in row.runs}
    reasons = dict.fromkeys(finished, f"without {metric}") | dict.fromkeys(scored, "repeated")
    unranked = [(run, reasons.get(run, run.record.status)) for run in runs if run not in ranked]
    return Comparison(boards, unranked, found.skipped)


def _check_metric(metric: str, finished: Sequence[StoredRun]) -> None:
    names = {name for run in finished for name in run.record.metrics if name.startswith("val/")}
    if f"val/{metric}" not in names:
        raise unknown("metric", metric, sorted(name.removeprefix("val/") for name in names))


def _board(
    title: str,
    runs: list[StoredRun],
    metric: str,
    baselines: set[StoredRun],
    failures: dict[str, list[StoredRun]],
    nested: set[str],
) -> Board:
    groups = _group(runs, lambda run: _row_key(run, nested))
    rows = [
        _row(repeats, metric, failures.get(key, []), key in nested) for (key, _), repeats in groups.items()
    ]
    # Test scores play no part, not even in a tie.
    sign = runs[0].record.info(metric).sign
    rows.sort(key=lambda row: (-sign * row.val.mean, row.runs[0].setting_key, row.runs[0].code))
    settings = [row.setting for row in rows]
    study = runs[0].study
    names = [f"trial {show(entry, 'trial')}" for entry in settings] if study else labels(settings)
    for rank, (row, name) in enumerate(zip(rows, names, strict=True), start=1):
        row.rank, row.label = rank, name

    keys = differing_keys(settings)
    if study:
        keys = ["trial", *(key for key in keys if key != "trial")]
    elif not keys:
        keys = [MODEL]
    candidates = [row for row in rows if not study and not baselines.isdisjoint(row.runs)]
    board = Board(title, metric, rows, keys, (candidates or rows)[0], bool(candidates), study)
    # A search picks each trial from the scores of those before, which no test here allows for.
    if not study:
        _test_rows(board, reference_was_fixed=len(candidates) == 1)
    return board


def _row(repeats: list[StoredRun], metric: str, failures: list[StoredRun], is_nested: bool) -> Row:
    val, test = f"val/{metric}", f"test/{metric}"
    # Of runs with one seed and split, the latest that was tested counts. Taking the best would flatter.
    by_age = sorted(repeats, key=lambda run: (run.score(test) is not None, run.record.started))
    runs = list({(repr(run.config.get("seed")), run.split): run for run in by_age}.values())
    first = runs[0]
    values = {**flatten(setting(first.record.config)), "code": first.code}
    if is_nested:
        values = _chosen_per_fold(runs) | {"code": first.code}
    if first.record.search:
        values["trial"] = first.record.search.get("trial")
    failed = {run.repeat for run in failures if run.code in ("", first.code) and run.study == first.study}
    tested = _scores(runs, test)
    return Row(
        runs,
        values,
        val=summarize(_scores(runs, val), _overlap(runs, "val")),
        test=summarize(tested, _overlap(runs, "test")) if tested else None,
        failed=len(failed - {run.repeat for run in repeats}) if failed else 0,
        is_nested=is_nested,
    )


def _nested_searches(runs: Sequence[StoredRun]) -> set[str]:
    """Those that chose a setting within each of several folds."""
    studies = {
        (run.selection, str(run.record.selection.get("study"))) for run in runs if run.record.selection
    }
    return {str(search) for search, count in Counter(search for search, _ in studies).items() if count > 1}


def _row_key(run: StoredRun, nested: set[str]) -> tuple[str, str]:
    return (str(run.selection), "") if run.selection in nested else (run.setting_key, run.code)


def _chosen_per_fold(runs: Sequence[StoredRun]) -> dict[str, Any]:
    """The shared setting. What was searched is marked as such, even if all folds chose alike."""
    settings = [flatten(setting(run.record.config)) for run in runs]
    searched = {
        name for key in (runs[0].record.selection or {}).get("keys", ()) for name in (key, f"{key}.name")
    }
    values = {key: value for entry in settings for key, value in entry.items()}
    return {
        key: PER_FOLD if key in searched or any(entry.get(key) != value for entry in settings) else value
        for key, value in values.items()
    }


def _test_rows(board: Board, reference_was_fixed: bool) -> None:
    name = f"{board.reported}/{board.metric}"
    reference = _scores(board.reference.runs, name)
    overlap = _overlap(board.reference.runs, board.reported)
    for row in board.rows:
        if row is not board.reference:
            row.contrast = contrast(_scores(row.runs, name), reference, overlap)

    tested = [(row, row.contrast, row.p) for row in board.rows if row.contrast and row.p is not None]
    # A reference picked for its score could have been any row, so every pair of rows is in the family.
    family_size = len(tested) if reference_was_fixed else comb(len(tested) + 1, 2)
    for (row, raw, _), p in zip(tested, holm([p for *_, p in tested], family_size), strict=True):
        row.contrast = replace(raw, p=p)


def _scores(runs: Iterable[StoredRun], name: str) -> Scores:
    scores = defaultdict(list)
    for run in runs:
        if (score := run.score(name)) is not None:
            scores[run.split].append(score)
    return scores


def _overlap(runs: Sequence[StoredRun], part: str) -> float:
    """The size of a split's `part` over that of the rest. Without sizes, assume the even split."""
    sizes = {name: fmean(run.record.split.get(name, 0) for run in runs) for name in ("train", "val", "test")}
    scored = sizes.pop(part)
    return scored / rest if scored and (rest := sum(sizes.values())) else 1.0


def _group(runs: Iterable[StoredRun], key: Callable[[StoredRun], Key]) -> dict[Key, list[StoredRun]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return dict(groups)
