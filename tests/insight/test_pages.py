"""The pages as a reader meets them, in Chromium."""

import pytest
from compare.records import HOSTILE
from compare.test_browser import browser, expect  # noqa: F401


@pytest.fixture
def open_page(browser, command, tmp_path):  # noqa: F811
    """The test fails if the page complains, alerts or asks for anything."""
    page, trouble = browser.new_page(color_scheme="light", offline=True), []
    address = (tmp_path / "page.html").as_uri()
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)
    page.on("request", lambda sent: sent.url.startswith((address, "data:")) or trouble.append(sent.url))

    def visit(*arguments):
        command(*arguments, "-o", "page.html")
        page.goto(address)
        return page

    yield visit
    assert not trouble and not page.locator("main img, main b").count()
    page.close()


def test_the_plot_finds_hovers_recolours_and_keeps_text_as_text(open_page, hostile):
    page = open_page("plot", hostile, "-k", 2, "--view", "graph")
    page.fill("#find", HOSTILE[0])
    ring = page.locator(".scatterlayer .trace").last.locator(".point").bounding_box()
    page.mouse.move(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
    expect(page.locator(".hovertext")).to_contain_text(f"{HOSTILE[0]}class: {HOSTILE[0]}")
    page.fill("#find", "nobody")
    expect(page.locator("#found")).to_contain_text("No point")

    page.get_by_role("button", name="cluster").click()
    expect(page.locator("#legend button")).to_have_text(["0", "1"])
    page.locator("#legend button").first.click()
    expect(page.locator('.trace[style*="opacity: 0.1"]')).to_have_count(1)
    page.click("#theme")
    expect(page.locator(".main-svg").first).to_have_css("background-color", "rgb(24, 31, 39)")


def test_the_explanation_switches_to_attention(open_page, hostile):
    page = open_page("explain", hostile, "--node", HOSTILE[0])
    expect(page.locator("h1")).to_contain_text(HOSTILE[0][:40])
    expect(page.locator(".ranking").nth(1)).to_contain_text(HOSTILE[3])
    expect(page.locator(".annotation-text").first).to_have_text("</script><img…")
    page.get_by_role("button", name="Attention, layer 2").click()
    expect(page.locator("#note")).to_contain_text("more attention")
