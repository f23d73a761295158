"""The report as a reader meets it, in Chromium."""

import json
import shutil
from pathlib import Path

import pytest
from compare.records import HOSTILE, write_run, write_seeds

import hoplab
from hoplab.compare.collect import collect
from hoplab.compare.leaderboard import compare
from hoplab.viz.report_page import render_report

playwright = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright")
expect = playwright.expect

QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SWEEP = "model=gcn,sage,mlp seed=0,1,2 trainer.max_epochs=4 wandb.mode=disabled sweep.workers=1"
HISTORY = [{"train/loss": 2.0, "val/acc": 0.4}, {"train/loss": 1.0, "val/acc": 0.8}]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("the browser tests need chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET_FLAGS)


@pytest.fixture
def open_report(browser, command, tmp_path):
    """Opens the report of a folder. The test fails if the page complains, alerts or asks for anything."""
    path = tmp_path / "report.html"
    page = browser.new_page(viewport={"width": 1366, "height": 800}, color_scheme="light", offline=True)
    problems = []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on(
        "request", lambda sent: sent.url.startswith((path.as_uri(), "data:")) or problems.append(sent.url)
    )

    def open_(out, *arguments):
        assert command("report", out, "-o", path, *arguments).code == 0
        page.goto(path.as_uri())
        return page

    yield open_
    page.close()
    assert problems == []


def column(page, name):
    place = page.locator("#leaderboard th").all_text_contents().index(name) + 1
    return page.locator(f"#leaderboard td:nth-child({place})")


def sort_by(page, name):
    page.locator("#leaderboard").get_by_role("button", name=name).click()


def charts(page, section):
    page.wait_for_selector("body:not([aria-busy=true])")
    return page.locator(f"#{section} .chart")


def drawn_curves(page):
    traces = charts(page, "curves").first.evaluate("(chart) => chart.data")
    return {trace["name"]: trace["y"] for trace in traces if "name" in trace}


def test_a_real_sweep_can_be_sorted_filtered_and_chosen_from(open_report, cli, tmp_path):
    out = tmp_path / "sweep"
    sweep = cli("train", "-m", *SWEEP.split(), f"out={out}")
    assert "ranks first on validation" in sweep.stdout
    frame = hoplab.load_runs(out)
    means = frame.groupby("model.name")[["val/acc", "test/acc"]].mean()
    page = open_report(out)
    models = column(page, "model")
    expect(models).to_have_text(means["val/acc"].sort_values(ascending=False).index.tolist())
    expect(page.locator("#leaderboard .range")).to_have_count(3)

    sort_by(page, "model")
    expect(models).to_have_text(["gcn", "mlp", "sage"])
    sort_by(page, "test acc")
    expect(models).to_have_text(means["test/acc"].sort_values(ascending=False).index.tolist())

    page.get_by_label("Filter rows").fill("model != mlp")
    expect(models).to_have_count(2)
    page.get_by_label("gcn", exact=True).uncheck()
    assert list(drawn_curves(page)) == ["sage"]
    expect(page.locator("#run-list tbody tr")).to_have_count(3)

    page.locator("#run-list tbody tr").last.click()
    run = frame.query("`model.name` == 'sage' and seed == 2").iloc[0]
    expect(page.locator("#command")).to_have_text(run["command"].replace(f"{run['directory']}/", ""))
    stored = json.loads(Path(run["folder"], "result.json").read_text())["confusion"]["matrix"]
    shown = charts(page, "run-charts").last.evaluate("(chart) => chart.data[0].text")
    assert [[int(count or 0) for count in line] for line in shown] == stored


def test_a_search_has_its_own_board_whose_charts_choose_rows(open_report, tmp_path):
    write_seeds(tmp_path, "gat", [0.8, 0.9], history=HISTORY)
    for trial in range(120):
        config = {"optimizer.lr": 10 ** (-trial / 40), "model.heads": 2 ** (trial % 3)}
        search = {"study": "tune", "trial": trial}
        write_run(tmp_path, "gat", val=trial / 200, test=None, config=config, search=search, history=HISTORY)
    page = open_report(tmp_path)
    assert drawn_curves(page) == {"gat": [40, 80]}
    page.get_by_role("button", name="search tune").click()
    expect(page.locator("#effects h3")).to_have_text(["trial", "heads", "lr"])
    expect(page.locator("#parallel .xtick")).to_have_text(["heads", "lr", "val acc (%)"])
    expect(page.locator("#diff tbody th")).to_have_text(["model.heads", "optimizer.lr", "trial"])

    expect(column(page, "trial")).to_have_count(100)
    page.get_by_role("button", name="Show more").click()
    expect(column(page, "trial")).to_have_count(120)

    page.get_by_label("Filter rows").fill("lr>0.5 heads=1")
    expect(column(page, "trial")).to_have_text(["12", "9", "6", "3", "0"])
    point = charts(page, "effects").first.locator(".point").first
    point.hover(force=True)
    expect(page.locator("#effects .hovertext")).to_contain_text("trial 12")
    point.click(force=True)
    expect(page.get_by_label("trial 12", exact=True)).not_to_be_checked()
    assert "trial 12" not in drawn_curves(page)


def test_a_failed_run_shows_its_error_even_when_nothing_finished(open_report, tmp_path):
    write_run(tmp_path, status="failed", metrics={}, error="CUDA out of memory", best_epoch=None)
    page = open_report(tmp_path)
    expect(page.locator("#error")).to_have_text("CUDA out of memory")
    expect(page.locator("#leaderboard")).to_be_hidden()


def test_text_stays_text_on_the_page(open_report, tmp_path):
    text = HOSTILE[0]
    named = {"name": text, "command": text, "device": text, "history": HISTORY}
    confusion = {"split": text, "classes": ["<b>a</b>", "b"], "matrix": [[1, 0], [0, 1]]}
    write_run(tmp_path, "<b>m</b>", val=0.9, config={"model.<i>key": text}, confusion=confusion, **named)
    write_run(tmp_path, text, config={"model.<i>key": "plain"}, **named)
    write_run(tmp_path, text, val=0.7, config={"model.<i>key": "other"})
    write_run(tmp_path, text, data=text)
    write_run(tmp_path, status="failed", error=text, **named)
    page = open_report(tmp_path, "--title", text)
    page.get_by_role("button", name="Cora").click()
    expect(page.locator("h1")).to_have_text(text)
    expect(page.locator("#overview td").filter(has_text=text)).to_have_count(1)
    expect(column(page, "model")).to_have_text(["<b>m</b>", text, text])
    expect(page.locator("#parallel .xtick").nth(1)).to_have_text("<i>key")
    expect(page.locator("#parallel .annotation").filter(has_text="<b>m</b>")).to_have_count(1)
    expect(page.locator("#run-charts .xtick").filter(has_text="<b>a</b>")).to_have_count(1)
    page.get_by_role("button", name="Not ranked").click()
    expect(page.locator("#error")).to_have_text(text)
    expect(page.locator("main img, main b, main i")).to_have_count(0)


def test_charts_follow_the_theme(open_report, out):
    page = open_report(out)

    def brightness():
        return int(charts(page, "cost").first.evaluate("(chart) => chart.layout.paper_bgcolor")[1:3], 16)

    assert brightness() > 200
    page.get_by_role("button", name="Dark").click()
    assert brightness() < 60


def test_a_watched_page_reloads_and_keeps_the_readers_choices(open_report, out):
    page = open_report(out, "-w", "data=cora")
    sort_by(page, "val acc")
    sort_by(page, "val acc")

    def rewrite(refresh_seconds):
        comparison = compare(collect([out]), where=["data=cora"])
        (out / "next.html").write_text(render_report(comparison, "watched", refresh_seconds).html)
        (out / "next.html").replace(out / "report.html")

    rewrite(refresh_seconds=0.5)
    page.reload()
    write_run(out, "gat", val=0.6)
    rewrite(refresh_seconds=None)
    expect(column(page, "model")).to_have_text(["mlp", "gat", "gcn"], timeout=30_000)
