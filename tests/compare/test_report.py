import json
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from compare.records import write_run
from hypothesis import given
from hypothesis import strategies as st

from hoplab.viz.curves import mean_curve


def page_data(path):
    return json.loads(
        re.search(r'<script id="data" type="application/json">(.*?)</script>', path.read_text())[1]
    )


@pytest.fixture
def report(command, tmp_path):
    def build(*arguments):
        result = command("report", tmp_path, "-o", tmp_path / "report.html", *arguments)
        assert result.code == 0, result.err
        return page_data(tmp_path / "report.html"), result

    return build


@given(
    st.lists(st.lists(st.floats(0, 5), min_size=1, max_size=40), min_size=2, max_size=6), st.integers(2, 50)
)
def test_mean_curves_match_pandas_until_most_runs_have_stopped(runs, points):
    curve = mean_curve([(np.arange(len(run)), np.array(run)) for run in runs], points)
    table = pd.DataFrame([dict(enumerate(run)) for run in runs])
    assert len(curve["epoch"]) <= points
    assert (curve["epoch"][0], curve["epoch"][-1]) == (0, table.columns[table.count() >= len(runs) / 2][-1])
    kept = table[curve["epoch"]]
    assert curve["mean"] == pytest.approx(kept.mean().tolist(), rel=1e-3, abs=1e-9)
    assert curve["std"] == pytest.approx(kept.std().fillna(0).tolist(), rel=1e-3, abs=1e-9)


def test_curves_skip_epochs_without_a_validation(report, tmp_path):
    for seed, score in enumerate([0.5, 0.7]):
        history = [{"train/loss": 2.0}, {"train/loss": float("nan"), "val/acc": score}]
        write_run(tmp_path, seed=seed, history=history)
    curves = report()[0]["boards"][0]["rows"][0]["curves"]
    assert curves["val/acc"] == {"epoch": [1], "mean": [0.6], "std": [0.1414], "runs": [2]}
    assert curves["train/loss"]["epoch"] == [0]


@pytest.mark.parametrize("history", [b"", b"epoch,val/acc\n0,high\n", b"step\n1\n", b"\xff\xfe\x00"])
def test_a_damaged_history_is_named_and_the_run_still_counts(report, tmp_path, history):
    (write_run(tmp_path) / "history.csv").write_bytes(history)
    data, result = report()
    assert data["boards"][0]["rows"][0]["curves"] == {}
    assert "history.csv is damaged" in result.err
    assert "history.csv is damaged" in (tmp_path / "report.html").read_text()


def test_a_damaged_confusion_matrix_is_named(report, tmp_path):
    folder = write_run(tmp_path, confusion={"classes": ["a", "b"], "matrix": [[1]]})
    assert f"confusion matrix of {folder} is damaged" in report()[1].err


def test_rare_classes_are_merged_without_losing_an_item(report, tmp_path):
    matrix = np.ones((40, 40), dtype=int) + np.diag(np.arange(40))
    write_run(tmp_path, confusion={"split": "test", "classes": list(range(40)), "matrix": matrix.tolist()})
    shown = report()[0]["boards"][0]["rows"][0]["runs"][0]["confusion"]
    assert shown["classes"] == [*map(str, range(17, 40)), "17 others"]
    assert np.array_equal(np.array(shown["matrix"])[:-1, :-1], matrix[17:, 17:])
    assert np.sum(shown["matrix"]) == matrix.sum()


def test_only_web_addresses_become_links(report, tmp_path):
    for seed, url in enumerate(["https://wandb.example/run", "javascript:alert(1)"]):
        write_run(tmp_path, seed=seed, wandb={"url": url})
    assert [run["url"] for run in report()[0]["boards"][0]["rows"][0]["runs"]] == [
        "https://wandb.example/run",
        None,
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-w", "model=gin"], "No run matches"),
        (["--every", "0"], "positive number"),
        (["-o", "a.json"], ".html"),
    ],
)
def test_bad_input_leaves_the_last_report_alone(command, out, arguments, message):
    page = out / "report.html"
    page.write_text("earlier")
    result = command("report", out, "-o", page, *arguments)
    assert (result.code, page.read_text()) == (1, "earlier")
    assert message in result.err


def test_watch_waits_for_runs_follows_them_and_leaves_a_still_page(tmp_path):
    out, page = tmp_path / "out", tmp_path / "report.html"
    arguments = ["report", str(out), "-o", str(page), "--watch", "--every", "0.05"]

    def wait_for_rows(count):
        deadline = time.monotonic() + 60
        while not (page.exists() and len(page_data(page)["boards"][0]["rows"]) == count):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    with subprocess.Popen(
        [sys.executable, "-m", "hoplab", *arguments], stderr=subprocess.PIPE, text=True
    ) as watcher:
        try:
            assert watcher.stderr.readline().startswith("Waiting:")
            for count, model in enumerate(["gcn", "gat"], start=1):
                write_run(out, model)
                wait_for_rows(count)
            assert page_data(page)["refreshSeconds"] == 0.05
            watcher.send_signal(signal.SIGTERM)
            assert watcher.wait(60) == 0
        finally:
            watcher.kill()
    assert page_data(page)["refreshSeconds"] is None
