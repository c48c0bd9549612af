"""The pages, in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.helpers import corpus_case, passblame

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
ZERO, PIPELINE = corpus_case("zero-canonicalize-divui")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "Debian's chromium is not installed"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser):
    """Runs a command with `--html`, and opens what it wrote."""
    requests = []

    def open_page(command, *args, **options):
        passblame(command, "--html", "page.html", *args)
        page = browser.new_page(**options)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("page.html").absolute().as_uri())
        return page

    yield open_page
    assert all(url.endswith("page.html") for url in requests)


@pytest.mark.long
def test_base_stands_above_head_and_a_click_shows_the_diff(show, quantc):
    ends = ["--base", "pr-base", "--head", "pr/guard-zero-dim"]
    page = show("compare", "test/regressions/language_model.mlir", "--repo", quantc, *ends)

    base, head = (rect.bounding_box() for rect in page.locator("rect.origin").all())
    assert base["x"] == pytest.approx(head["x"], abs=0.5) and base["y"] < head["y"]
    assert page.locator("text.failed").text_content() == "crash: convert-fc-to-conv (13)"
    assert page.locator(".diff:visible").count() == 0
    page.locator("rect.origin").last.click()
    assert "split-groups" in page.locator(".diff:visible h3").inner_text()
    assert "tensor<0x1024xf32>" in page.locator(".diff:visible .offends").inner_text()


def test_750_passes_fit_the_window_and_the_origin_can_be_clicked(show):
    args = ["--cse"] * 700 + ["--canonicalize"] + ["--cse"] * 49
    page = show("trace", ZERO, "--tool", "mlir-opt-22", "--dumps", "files", "--", *args)

    assert page.locator(".strip rect").count() == 751
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    label = page.locator("text.origin")
    box = label.bounding_box()
    assert box["height"] >= 11 and box["x"] + box["width"] <= page.viewport_size["width"]
    label.click()
    assert "(pass 701)" in page.locator(".diff:visible h3").inner_text()


def test_ir_stays_text(show):
    nasty = "</pre></title><img src=x onerror=alert(1)>"
    Path("<b>.mlir").write_text(ZERO.read_text().replace("fc_slice", nasty))
    page = show("trace", "<b>.mlir", "--tool", "mlir-opt-22", "--", PIPELINE)

    page.locator("rect.origin").click()
    assert nasty in page.locator(".diff:visible").inner_text()
    assert page.locator("img, b, script").count() == 0


@pytest.mark.parametrize(("scheme", "colour"), [("light", "255, 255, 255"), ("dark", "14, 18, 24")])
def test_a_bisection_shows_its_probes_in_light_and_dark(show, scheme, colour):
    file, pipeline = corpus_case("unroll-yields-outer-value")
    tools = [word for release in (16, 19, 22) for word in ("--tool", f"mlir-opt-{release}")]
    page = show("bisect", file, *tools, "--", pipeline, color_scheme=scheme)

    assert page.locator(".probes tr").count() == 4
    assert "mlir-opt-19" in page.locator(".probes .culprit").inner_text()
    assert colour in page.evaluate("getComputedStyle(document.body).backgroundColor")
