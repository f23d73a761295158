import numpy as np
import pytest
from compare.records import make_run
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hoplab.compare.collect import Collection
from hoplab.compare.leaderboard import compare
from hoplab.compare.statistics import contrast, holm, summarize

varied_scores = st.lists(st.integers(0, 1000), min_size=3, max_size=20, unique=True).map(
    lambda counts: [count / 1000 for count in counts]
)
FOLDS_A = [0.74, 0.77, 0.71, 0.79, 0.75, 0.73, 0.78, 0.72, 0.76, 0.80]
FOLDS_B = [0.72, 0.76, 0.71, 0.75, 0.74, 0.70, 0.77, 0.73, 0.73, 0.77]


def by_fold(scores):
    return {f"fold {fold}": [score] for fold, score in enumerate(scores)}


@given(varied_scores)
def test_seeds_on_one_split_have_scipys_t_interval(scores):
    summary = summarize({"split": scores}, overlap=0.5)
    interval = stats.ttest_1samp(scores, 0).confidence_interval(0.95)
    assert (summary.mean, summary.std) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert (summary.low, summary.high) == pytest.approx(tuple(interval))


@given(varied_scores, varied_scores)
def test_seeds_on_one_split_have_scipys_welch_test(first, second):
    result = contrast({"split": first}, {"split": second}, overlap=0.5)
    assert result.p == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)
    assert result.difference == pytest.approx(np.mean(first) - np.mean(second))


def test_splits_without_overlap_have_scipys_paired_test():
    result = contrast(by_fold(FOLDS_A), by_fold(FOLDS_B), overlap=0)
    assert result.p == pytest.approx(stats.ttest_rel(FOLDS_A, FOLDS_B).pvalue)


def test_overlapping_folds_shrink_scipys_t_statistic_by_the_correction():
    widening = np.sqrt(1 + 10 / 9)
    t = stats.ttest_rel(FOLDS_A, FOLDS_B).statistic / widening
    assert contrast(by_fold(FOLDS_A), by_fold(FOLDS_B), 1 / 9).p == pytest.approx(2 * stats.t.sf(t, 9))
    summary = summarize(by_fold(FOLDS_A), 1 / 9)
    interval = stats.t.interval(0.95, 9, np.mean(FOLDS_A), stats.sem(FOLDS_A) * widening)
    assert (summary.low, summary.high) == pytest.approx(interval)


def test_more_seeds_on_the_same_folds_do_not_count_as_more_folds():
    tripled = {fold: [score - 0.01, score, score + 0.01] for fold, (score,) in by_fold(FOLDS_A).items()}
    assert summarize(tripled, 1 / 9).low == pytest.approx(summarize(by_fold(FOLDS_A), 1 / 9).low)
    assert summarize(tripled, 1 / 9).n == 30


def test_only_shared_splits_are_paired():
    result = contrast(by_fold(FOLDS_A), dict(reversed(by_fold(FOLDS_B[:4]).items())), overlap=0)
    assert result.p == pytest.approx(stats.ttest_rel(FOLDS_A[:4], FOLDS_B[:4]).pvalue)
    assert contrast({"one": FOLDS_A}, {"other": FOLDS_B}, overlap=0) is None


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"split": [0.9, 0.91]}, {"split": [0.1, 0.11, 0.12]}),
        (by_fold([0.9, 0.92]), by_fold([0.1, 0.11])),
        ({"split": [0.9] * 5}, {"split": [0.1] * 5}),
        (by_fold([0.9, 0.8, 0.7]), by_fold([0.8, 0.7, 0.6])),
    ],
    ids=["two seeds", "two splits", "seeds that tie", "gaps that tie"],
)
def test_no_p_value_without_an_estimate_of_the_noise(first, second):
    result = contrast(first, second, overlap=0.1)
    assert result.p is None
    assert result.difference > 0


def test_two_repeats_give_a_spread_but_no_interval():
    summary = summarize({"split": [0.5, 0.6]}, overlap=0)
    assert (summary.std, summary.low) == (pytest.approx(stats.tstd([0.5, 0.6])), None)


def test_scores_that_tie_give_no_interval():
    assert summarize({"split": [0.812] * 3}, overlap=0).low is None


def test_holm_on_a_worked_case():
    assert holm([0.01, 0.04, 0.03, 0.005], 4) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.01, 0.04], 3) == pytest.approx([0.03, 0.08])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.floats(0.001, 0.5))
def test_holm_rejects_what_the_step_down_procedure_rejects(p_values, level):
    rejected = 0
    while rejected < len(p_values) and sorted(p_values)[rejected] * (len(p_values) - rejected) < level:
        rejected += 1
    assert sum(p < level for p in holm(p_values, len(p_values))) == rejected


def share_of_tables_with_a_winner(draw, *, tables, settings, repeats, folds=False, baseline=()):
    """Validation and test scores are the same here, which is the worst case for picking the best row."""
    generator = np.random.default_rng(0)
    runs = [
        make_run(f"model{index}", seed=0 if folds else repeat, fold=repeat if folds else None)
        for index in range(settings)
        for repeat in range(repeats)
    ]
    winners = 0
    for _ in range(tables):
        for run, score in zip(runs, draw(generator, settings, repeats).flat, strict=True):
            run.record.metrics = {"val/acc": float(score), "test/acc": float(score)}
        (board,) = compare(Collection(runs), baseline=baseline).boards
        winners += any(row.significant for row in board.rows)
    return winners / tables


def independent_seeds(generator, settings, repeats):
    """Accuracies on 1,000 items, with a different spread for each setting."""
    spreads = np.linspace(0.005, 0.02, settings)[:, None]
    return np.round(0.8 + spreads * generator.standard_normal((settings, repeats)), 3)


def overlapping_folds(generator, settings, folds):
    """Some folds are harder for all, and a setting's luck on one fold carries to the rest by a tenth."""
    hardness = generator.standard_normal(folds)
    luck = np.sqrt(0.1) * generator.standard_normal((settings, 1))
    return 0.75 + 0.02 * (hardness + luck + np.sqrt(0.9) * generator.standard_normal((settings, folds)))


@pytest.mark.parametrize(
    ("draw", "design"),
    [
        (independent_seeds, {"settings": 2, "repeats": 10}),
        (independent_seeds, {"settings": 8, "repeats": 5}),
        (independent_seeds, {"settings": 4, "repeats": 3, "baseline": ["model=model0"]}),
        (overlapping_folds, {"settings": 4, "repeats": 10, "folds": True}),
    ],
)
def test_equal_settings_rarely_show_a_winner(draw, design):
    tables = 1000
    limit = stats.binom.ppf(0.99, tables, 0.05) / tables
    assert share_of_tables_with_a_winner(draw, tables=tables, **design) <= limit


def test_a_real_gap_is_found():
    def one_is_better(generator, settings, repeats):
        return independent_seeds(generator, settings, repeats) + 0.03 * (np.arange(settings) == 1)[:, None]

    assert share_of_tables_with_a_winner(one_is_better, tables=100, settings=3, repeats=10) > 0.9
