"""A page follows its reader's colour scheme. Firefox takes that only as it starts."""

from pathlib import Path

import pytest

from tests.helpers import corpus_case, passblame
from tests.support.browser import BROWSERS, dead_links, launched


@pytest.mark.parametrize("browser", BROWSERS)
def test_a_bisection_shows_its_probes_in_light_and_dark(browser):
    file, pipeline = corpus_case("unroll-yields-outer-value")
    tools = [word for release in (16, 19, 22) for word in ("--tool", f"mlir-opt-{release}")]
    passblame("bisect", "--html", "page.html", file, *tools, "--", pipeline)

    for scheme, colour in [("light", "255, 255, 255"), ("dark", "14, 18, 24")]:
        with launched(browser, scheme) as new_page:
            page = new_page()
            page.goto(Path("page.html").absolute().as_uri())
            assert page.locator(".probes tr").count() == 4 and dead_links(page) == []
            assert "mlir-opt-19" in page.locator(".probes .culprit").inner_text()
            assert colour in page.evaluate("getComputedStyle(document.body).backgroundColor")
