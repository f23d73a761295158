import pytest
from compare.records import make_run
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from hoplab.compare import formatting
from hoplab.compare.collect import Collection
from hoplab.compare.exports import leaderboard_grid
from hoplab.compare.leaderboard import compare

TESTS = {"gcn": [0.80, 0.81, 0.82, 0.80], "gat": [0.83, 0.84, 0.82, 0.85], "mlp": [0.55, 0.57, 0.56, 0.58]}


def three_models():
    return [make_run(model, seed, s, s) for model, scores in TESTS.items() for seed, s in enumerate(scores)]


def only_board(runs, **options):
    (board,) = compare(Collection(runs), **options).boards
    return board


def welch(first, second):
    return stats.ttest_ind(TESTS[first], TESTS[second], equal_var=False).pvalue


def test_ranks_by_validation_whatever_the_test_says():
    board = only_board([make_run("gcn", val=0.7, test=0.99), make_run("gat", val=0.8, test=0.1)])
    assert [(row.label, row.test.mean) for row in board.rows] == [("gat", 0.1), ("gcn", 0.99)]


def test_a_tie_on_validation_is_not_broken_by_test():
    orders = [
        [row.label for row in only_board([make_run("gcn", test=a), make_run("gat", test=b)]).rows]
        for a, b in [(0.1, 0.9), (0.9, 0.1)]
    ]
    assert orders[0] == orders[1]


def test_against_the_best_every_pair_is_corrected_for():
    gat, gcn, mlp = only_board(three_models()).rows
    assert (gat.p, gcn.p, mlp.p) == pytest.approx((None, 2 * welch("gat", "gcn"), 3 * welch("gat", "mlp")))


def test_against_a_baseline_only_its_pairs_are_corrected_for():
    board = only_board(three_models(), baseline=["model=gcn"])
    gat, gcn, mlp = board.rows
    assert (gat.p, gcn.p, mlp.p) == pytest.approx((welch("gat", "gcn"), None, 2 * welch("gcn", "mlp")))
    assert formatting.verdict(board) == (
        "The baseline is gcn. On test it is significantly better than mlp, and significantly worse than gat."
    )


def test_folds_are_paired_with_the_overlap_of_their_sizes():
    folds = {"gcn": [0.70, 0.80, 0.60, 0.75], "gat": [0.72, 0.83, 0.61, 0.78]}
    runs = [make_run(model, 0, s, s, fold=fold) for model in folds for fold, s in enumerate(folds[model])]
    t = stats.ttest_rel(folds["gat"], folds["gcn"]).statistic / (1 + 4 * 100 / 900) ** 0.5
    assert only_board(runs).rows[1].p == pytest.approx(2 * stats.t.sf(t, 3))


def test_rows_on_different_splits_are_flagged():
    board = only_board([make_run("gcn", fold=0), make_run("gcn", fold=1), make_run("gat", fold=1)])
    assert any("different splits" in note for note in formatting.notes(board))


@pytest.mark.parametrize(
    ("change", "detail"),
    [
        ({"data": "CiteSeer"}, "CiteSeer"),
        ({"config": {"task.name": "link"}}, "link"),
        ({"fold": 0}, "10-fold"),
        ({"fingerprints": {"data": "edited"}}, "data=edited"),
        ({"fingerprints": {"protocol": "other"}}, "protocol=other"),
        ({"search": {"study": "tune", "trial": 0}}, "search tune"),
    ],
)
def test_different_problems_are_never_pooled(change, detail):
    titles = [board.title for board in compare(Collection([make_run(), make_run(seed=1, **change)])).boards]
    assert sorted(detail in title for title in titles) == [False, True]


def test_boards_of_one_name_are_told_apart_by_their_config():
    runs = [
        make_run(config={"data.labels_per_class": count}, fingerprints={"protocol": str(count)})
        for count in (5, 20)
    ]
    assert {board.title.partition("(")[2] for board in compare(Collection(runs)).boards} == {
        "labels_per_class=5)",
        "labels_per_class=20)",
    }


def test_a_repeated_seed_counts_once_and_the_latest_tested_run_stands():
    comparison = compare(
        Collection(
            [
                make_run(val=0.6, started="2026-01-02", config={"out": "elsewhere", "data.seed": 7}),
                make_run(val=0.9, started="2026-01-01"),
                make_run(val=0.7, started="2026-01-03", test=None),
            ]
        )
    )
    (row,) = comparison.boards[0].rows
    assert (row.val.n, row.val.mean) == (1, 0.6)
    assert comparison.counts == {"ranked": 1, "repeated": 2}


def test_edited_code_gets_its_own_row():
    board = only_board([make_run(val=0.7), make_run(val=0.8, fingerprints={"code": "ed17ed"})])
    assert [row.label for row in board.rows] == ["gcn code=ed17ed", "gcn code=c0de"]


def test_only_telling_differences_are_columns():
    runs = [
        make_run("gcn", val=0.9),
        make_run("gcn", val=0.8, config={"optimizer.lr": 0.1}),
        make_run("gat", val=0.7, config={"model.heads": 8, "model.dropout": 0.6}, fingerprints={"code": "x"}),
    ]
    board = only_board(runs)
    assert board.keys == ["model.name", "model.dropout", "optimizer.lr"]
    assert [row.label for row in board.rows] == ["gcn lr=0.01", "gcn lr=0.1", "gat"]
    assert "model.heads" in only_board([*runs, make_run("gat", config={"model.heads": 4})]).keys


def test_unfinished_runs_are_counted_apart_and_failures_stay_beside_their_row():
    statuses = ["finished", "failed", "failed", "pruned", "interrupted", "running"]
    runs = [make_run(seed=seed, status=status) for seed, status in enumerate(statuses)]
    comparison = compare(Collection([*runs, make_run(seed=2)]))
    assert comparison.counts == {"ranked": 2, "failed": 2, "pruned": 1, "interrupted": 1, "running": 1}
    assert formatting.repeats(comparison.boards[0].rows[0]) == "2 (+1 failed)"


def test_a_lower_loss_ranks_first():
    runs = [
        make_run(m, metrics={"val/acc": 0.8, "val/loss": loss}) for m, loss in [("gat", 2.0), ("gcn", 1.0)]
    ]
    comparison = compare(Collection([*runs, make_run("mlp")]), metric="loss")
    assert [row.label for row in comparison.boards[0].rows] == ["gcn", "gat"]
    assert comparison.counts == {"ranked": 2, "without loss": 1}


CHOICES = {
    "model.name": ["gcn", "gat"],
    "model._target_": ["a.Layer", "b.Layer"],
    "model.heads": [1, 8],
    "optimizer.lr": [0.01, 0.0100001, 0.1],
    "task.lr": [0.1, "0.1", None],
}


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(
            st.fixed_dictionaries({}, optional={key: st.sampled_from(CHOICES[key]) for key in CHOICES}),
            st.integers(0, 3),
        ),
        min_size=1,
        max_size=12,
        unique_by=repr,
    ),
    st.randoms(use_true_random=False),
)
def test_any_runs_are_all_accounted_for_in_distinct_rows_whatever_their_order(jobs, random):
    runs = [
        make_run(seed=seed, val=index / 16, test=index / 32, config=config, started=f"{index:02}")
        for index, (config, seed) in enumerate(jobs)
    ]
    comparison = compare(Collection(runs))
    (board,) = comparison.boards
    assert sum(comparison.counts.values()) == len(runs)
    assert len({row.label for row in board.rows}) == len(board.rows)
    assert len({repr([row.setting.get(key, ...) for key in board.keys]) for row in board.rows}) == len(
        board.rows
    )
    shuffled = compare(Collection(random.sample(runs, len(runs))))
    assert leaderboard_grid(shuffled) == leaderboard_grid(comparison)
