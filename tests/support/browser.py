"""Real browsers, and what every page must hold to."""

import shutil
from contextlib import contextmanager
from functools import partial

from playwright.sync_api import sync_playwright

BROWSERS = ["chromium", "firefox-esr"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PHONE = {"viewport": {"width": 390, "height": 844}}


@contextmanager
def launched(name, scheme="light"):
    """Yields what opens a page in one of BROWSERS, whose user prefers that colour scheme."""
    program = shutil.which(name)
    assert program, f"Debian's {name} is not installed"
    with sync_playwright() as playwright:
        if name == "chromium":
            browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        else:  # Playwright drives an unpatched Firefox by WebDriver BiDi, which sets no scheme
            prefs = {"layout.css.prefers-color-scheme.content-override": int(scheme == "light")}
            browser = playwright.firefox.launch(
                channel="moz-firefox", executable_path=program, firefox_user_prefs=prefs
            )
        yield partial(browser.new_page, color_scheme=scheme)


def off_screen(page):
    """The links, headings and paragraphs that one would have to scroll sideways for."""
    return page.evaluate("""() => {
        document.querySelectorAll("details").forEach(it => it.open = true);
        const all = [...document.querySelectorAll("a, p, h1, h2, h3, td")];
        const shown = all.filter(it => it.checkVisibility());
        const boxes = shown.map(it => [it.textContent.slice(0, 60), it.getBoundingClientRect()]);
        const outside = boxes.filter(([, box]) => box.left < 0 || box.right > innerWidth + 0.5);
        const isWide = document.documentElement.scrollWidth > innerWidth;
        return outside.map(([text]) => text).concat(isWide ? ["the page"] : []);
    }""")


def dead_links(page):
    """Those within the page that lead to nothing, or to a heading with nothing under it."""
    return page.evaluate("""() => [...document.querySelectorAll("a[href^='#']")]
        .map(it => it.getAttribute("href").slice(1))
        .filter(id => {
            const target = document.getElementById(id);
            if (!target?.classList.contains("diff")) return !target?.textContent.trim();
            const parts = [...target.querySelectorAll("pre, .left-out")];
            return !parts.some(it => it.textContent.trim());
        })""")


def is_in_view(locator):
    box, size = locator.bounding_box(), locator.page.viewport_size
    return box is not None and 0 <= box["y"] < size["height"] and 0 <= box["x"] < size["width"]
