import csv
import io
import json
import re
import subprocess
import sys

import pytest
from compare.records import HOSTILE, edit_record, write_run, write_seeds
from markdown_it import MarkdownIt
from rich.console import Console

import hoplab
from hoplab.compare.collect import collect
from hoplab.compare.leaderboard import compare
from hoplab.compare.rendering import print_comparison, print_table
from hoplab.locks import folder_lock


def boards(result):
    return json.loads(result.out)["boards"]


def markdown_cells(text):
    """Each cell's text as a reader sees it, and the kinds of markup found anywhere."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    inline = [token.children for token in tokens if token.type == "inline"]
    kinds = {child.type for children in inline for child in children}
    return ["".join(child.content for child in children) for children in inline], kinds


def test_table_shows_scores_interval_and_verdict(command, out):
    result = command("compare", out, "--where", "data=cora")
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert result.code == 0
    assert lines[:2] == ["Cora · node · public split", "# model n val acc test acc 95% CI Δ p"]
    assert lines[3:6] == [
        "1 gcn 3 81.00 ± 1.00 81.00 ± 1.00 [78.52, 83.48] ref",
        "2 mlp 3 52.00 ± 2.00 52.00 ± 2.00 [47.03, 56.97] -29.00 <0.001*",
        "gcn ranks first on validation. On test it is significantly better than mlp.",
    ]
    assert lines[-1] == "6 runs ranked."


@pytest.mark.parametrize("width", [90, 30])
def test_a_narrow_terminal_loses_nothing(tmp_path, width):
    for rate in (0.01, 0.1):
        wide = {f"model.long_option_{letter}": rate for letter in "abcde"}
        write_seeds(tmp_path, "gcn", [0.80 - rate, 0.81 - rate, 0.82 - rate], config=wide)
    text = io.StringIO()
    print_table(compare(collect([tmp_path])), console=Console(file=text, width=width))
    assert max(map(len, text.getvalue().splitlines())) <= 90
    assert "71.00 ± 1.00  [68.52, 73.48]" in text.getvalue()
    assert "long_option_e=0.1" in text.getvalue()


def test_json_and_csv_hold_the_same_unrounded_numbers(command, out):
    rows = [row for board in boards(command("compare", out, "-f", "json")) for row in board["rows"]]
    lines = list(csv.DictReader(io.StringIO(command("compare", out, "-f", "csv").out)))
    assert [row["test"]["mean"] for row in rows] == pytest.approx([0.71, 0.42, 0.81, 0.52])
    assert [float(line["test_low"]) for line in lines] == [row["test"]["low"] for row in rows]
    assert float(lines[1]["p"]) == rows[1]["contrast"]["p"]


def test_pivot_picks_each_cell_on_validation(command, out):
    write_seeds(out, "gcn", [0.99] * 3, vals=[0.6] * 3, config={"optimizer.lr": 0.1})
    write_run(out, "gat", val=0.1, test=0.2)
    write_run(out, "gat", val=0.99, test=None, search={"study": "tune", "trial": 0})
    assert command("compare", out, "--pivot", "-f", "markdown").out.splitlines()[2:7] == [
        "| model | CiteSeer | Cora |",
        "| :-- | --: | --: |",
        "| gat | \N{EN DASH} | 20.00 |",
        "| gcn | **71.00 ± 1.00** | **81.00 ± 1.00** |",
        r"| mlp | 42.00 ± 2.00\* | 52.00 ± 2.00\* |",
    ]
    by_rate = json.loads(command("compare", out, "--by", "model,optimizer.lr", "-f", "json").out)
    assert [line["Cora · node · public split: test/acc n"] for line in by_rate] == [1, 3, 3, 3]


def test_pivot_warns_of_settings_that_met_different_folds(command, tmp_path):
    write_run(tmp_path, "gcn", fold=0)
    write_run(tmp_path, "gat", fold=1)
    assert "Not like for like" in command("compare", tmp_path, "--pivot").out


def test_pivot_corrects_for_its_columns(command, out):
    alone = boards(command("compare", out, "-f", "json"))[1]["rows"][1]["contrast"]["p"]
    _, mlp = json.loads(command("compare", out, "--pivot", "-f", "json").out)
    assert mlp["Cora · node · public split: test/acc p"] == pytest.approx(2 * alone)


@pytest.mark.parametrize(
    ("conditions", "ranked"),
    [
        (["model=gcn"], 6),
        (["model=GCN,mlp", "data!=cora"], 6),
        (["optimizer.lr=1e-2", "seed<2"], 8),
        (["test=true", "seed>=2", "code=c0de"], 4),
    ],
)
def test_filters(command, out, conditions, ranked):
    result = command("compare", out, "-f", "json", *(f"--where={text}" for text in conditions))
    assert json.loads(result.out)["counts"] == {"ranked": ranked}


def test_top_keeps_the_baseline(command, out):
    write_run(out, "gat", val=0.7)
    result = command("compare", out, "-w", "data=cora", "--top", 1, "-b", "model=mlp", "-f", "json")
    assert [(row["rank"], row["label"]) for row in boards(result)[0]["rows"]] == [(1, "gcn"), (3, "mlp")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--where", "lr=0.1"], "Did you mean 'optimizer.lr'?"),
        (["--where", "model=gin"], "model.name takes: gcn, mlp"),
        (["--where", "gcn"], "is not a condition"),
        (["--where", "seed<few"], "needs a number"),
        (["--baseline", "model=gin"], "No run matches 'model=gin'"),
        (["--metric", "auc"], "Unknown metric 'auc'"),
        (["--by", "seed"], "Cannot pivot by seed"),
        (["--top", "-1"], "0 for all"),
        (["model=gcn"], "write --where model=gcn"),
        (["no-such-folder"], "no-such-folder is not a folder"),
        (["-o", "."], "Cannot write ."),
    ],
)
def test_bad_input_names_the_cause(command, out, arguments, message):
    result = command("compare", out, *arguments)
    assert (result.code, result.out) == (1, "")
    assert message in result.err


def test_an_empty_folder_is_an_error(command, tmp_path):
    result = command("compare", tmp_path)
    assert result.code == 1
    assert "No readable runs" in result.err


@pytest.mark.parametrize(
    "damage",
    [
        "{",
        "[]",
        "",
        {"format": 99},
        {"config": None},
        {"metrics": {"val/acc": "high"}},
        {"metrics": {"val/acc": float("nan")}},
        {"metrics": {"val/acc": 0.5, "test/acc": float("inf")}},
        {"metrics": {}},
        {"split": {"train": "many"}},
        {"fingerprints": {"code": 1}},
        {"started": None},
    ],
    ids=str,
)
def test_a_damaged_record_is_named_and_skipped(command, out, damage):
    folder = write_run(out, "gat")
    if isinstance(damage, str):
        (folder / "result.json").write_text(damage)
    else:
        edit_record(folder, **damage)
    result = command("compare", out)
    assert result.code == 0
    assert result.out.endswith("12 runs ranked. Not ranked: 1 damaged.\n")
    assert str(folder) in result.err


def test_a_record_with_only_the_required_fields_is_ranked(command, tmp_path):
    minimal = {"format": 1, "status": "finished", "config": {"seed": 0}, "metrics": {"val/acc": 0.73}}
    (tmp_path / "result.json").write_text(json.dumps(minimal))
    assert "73.00" in command("compare", tmp_path).out


def test_dead_and_live_runs_are_told_apart(command, tmp_path):
    write_run(tmp_path, status="running")
    with folder_lock(write_run(tmp_path, seed=1, status="running")):
        assert command("compare", tmp_path).out == "0 runs ranked. Not ranked: 1 interrupted, 1 running.\n"


def test_each_run_is_found_once_and_wandb_is_left_alone(tmp_path):
    run = write_run(tmp_path / "nested" / "deep")
    write_run(tmp_path / "wandb")
    (tmp_path / "nested" / "loop").symlink_to(tmp_path)
    assert [found.folder for found in collect([tmp_path, run, tmp_path]).runs] == [run]


def test_a_sweep_prints_only_its_own_runs(out, capsys):
    print_comparison([*write_seeds(out, "gat", [0.7, 0.8]), out / "never-started"])
    printed = capsys.readouterr().out
    assert "75.00 ± 7.07" in printed
    assert "mlp" not in printed


def test_the_suffix_of_the_output_picks_the_format(command, out):
    assert command("compare", out, "--pivot", "-o", out / "paper" / "table.tex").out == ""
    text = (out / "paper" / "table.tex").read_text()
    assert r"gcn & \textbf{71.00 $\pm$ 1.00} & \textbf{81.00 $\pm$ 1.00} \\" in text
    assert re.findall(r"\\(\w+)rule", text) == ["top", "mid", "bottom"]


def test_compare_imports_nothing_heavy(out):
    script = f"""
import sys
from hoplab.cli.compare import main
main([{str(out)!r}])
sys.exit(" ".join(sorted({{"torch", "pandas", "scipy.stats", "wandb", "hydra"}} & set(sys.modules))) or None)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_text_stays_text_in_the_terminal(command, hostile_out):
    write_run(hostile_out, "two\nlines\x1b[2J", val=0.0, data=HOSTILE[0])
    printed = command("compare", hostile_out).out
    assert all(text in printed for text in [*HOSTILE, r"two\nlines\x1b[2J"])
    assert "\x1b" not in printed


@pytest.mark.parametrize("layout", [[], ["--pivot"]])
def test_text_stays_text_in_markdown(command, hostile_out, layout):
    cells, kinds = markdown_cells(command("compare", hostile_out, "-f", "markdown", *layout).out)
    assert set(HOSTILE) <= set(cells)
    assert kinds == {"text", "strong_open", "strong_close"}


@pytest.mark.parametrize("layout", [[], ["--pivot"]])
def test_text_stays_text_in_latex(command, hostile_out, layout):
    text = command("compare", hostile_out, "-f", "latex", *layout).out
    assert (
        r"50\% \$x\textasciicircum{}2\$ \#1 a\_b \& \{c\} \textasciitilde{} \textbackslash{}input\{secret\}"
    ) in text
    lines = [line for line in text.splitlines() if line.endswith(r"\\")]
    assert len({len(re.findall(r"(?<!\\)&", line)) for line in lines}) == 1
    assert not any(line.lstrip().startswith(("[", "*")) for line in lines)
    assert "<" not in text


@pytest.mark.parametrize("layout", [[], ["--pivot"]])
def test_no_csv_cell_is_a_formula(command, hostile_out, layout):
    lines = csv.reader(io.StringIO(command("compare", hostile_out, "-f", "csv", *layout).out))
    cells = {cell for line in lines for cell in line}
    assert {*HOSTILE[:4], *(f"'{text}" for text in HOSTILE[4:])} <= cells
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_json_keeps_text_and_stays_strict(command, hostile_out):
    write_run(hostile_out, val=0.0, data=HOSTILE[0], config={"optimizer.lr": float("inf")})
    stored = json.loads(command("compare", hostile_out, "-f", "json").out, parse_constant=pytest.fail)
    assert [row["setting"]["model.name"] for row in stored["boards"][0]["rows"]] == [*HOSTILE, "gcn"]


def test_load_runs_gives_a_row_for_each_run(out):
    write_run(out, "gat", status="failed", metrics={}, error="out of memory")
    edit_record(damaged := write_run(out), metrics=None)
    with pytest.warns(UserWarning, match=damaged.name):
        frame = hoplab.load_runs(str(out))
    assert frame["status"].value_counts().to_dict() == {"finished": 12, "failed": 1}
    means = frame.groupby(["data.name", "model.name"])["test/acc"].mean()
    assert means["Cora", "gcn"] == pytest.approx(0.81)
    assert frame["started"].dt.year.eq(2026).all()
    assert frame["seconds.train"].sum() == 13
