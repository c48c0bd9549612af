"""The pages, in real browsers."""

import subprocess
from pathlib import Path

import pytest

from benchmarks import big_model
from tests.helpers import BIN, FOR_THE_CPU, INPUTS, corpus_case, passblame, script
from tests.support import compilers
from tests.support.browser import PHONE, dead_links, is_in_view, off_screen

ZERO, PIPELINE = corpus_case("zero-canonicalize-divui")


@pytest.fixture
def show(new_page):
    """Runs a command with `--html`, and opens what it wrote."""
    requests = []

    def open_page(command, *args, **options):
        passblame(command, "--html", "page.html", *args)
        page = new_page(**options)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("page.html").absolute().as_uri())
        assert dead_links(page) == []
        return page

    yield open_page
    assert all(url.endswith("page.html") for url in requests)


@pytest.mark.long
def test_base_stands_above_head_and_a_click_shows_the_diff(show, quantc):
    ends = ["--base", "pr-base", "--head", "pr/guard-zero-dim"]
    page = show("compare", "test/regressions/language_model.mlir", "--repo", quantc, *ends)

    base, head = (rect.bounding_box() for rect in page.locator("rect.origin").all())
    assert base["x"] == pytest.approx(head["x"], abs=0.5) and base["y"] < head["y"]
    assert page.locator(".marker.failed").text_content() == "crash: convert-fc-to-conv (13)"
    assert page.locator(".diff:visible").count() == 0
    page.locator("rect.origin").last.click()
    assert "split-groups" in page.locator(".diff:visible h3").inner_text()
    assert "tensor<0x1024xf32>" in page.locator(".diff:visible pre .offends").first.inner_text()


def test_750_passes_fit_the_window_and_the_origin_can_be_clicked(show):
    args = ["--cse"] * 700 + ["--canonicalize"] + ["--cse"] * 49
    page = show("trace", ZERO, "--tool", "mlir-opt-22", "--dumps", "files", "--", *args, **PHONE)

    assert page.locator(".strip rect").count() == 751
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    label = page.locator(".marker.origin a")
    box = label.bounding_box()
    assert box["height"] >= 11 and box["x"] + box["width"] <= page.viewport_size["width"]
    label.click()
    assert "(pass 701)" in page.locator(".diff:visible h3").inner_text()
    assert off_screen(page) == []


def test_ir_stays_text(show):
    nasty = "</pre></title><img src=x onerror=alert(1)>"
    Path("<b>.mlir").write_text(ZERO.read_text().replace("fc_slice", nasty))
    page = show("trace", "<b>.mlir", "--tool", "mlir-opt-22", "--", PIPELINE)

    page.locator("rect.origin").click()
    assert nasty in page.locator(".diff:visible").inner_text()
    assert page.locator("img, b, script").count() == 0


def layers(count):
    """`canonicalize` changes every layer, and in the last makes a zero-sized dimension."""
    lines = ["func.func @main(%x0: i32) -> (i32, tensor<?xf32>) {", "%one = arith.constant 1 : i32"]
    for n in range(count):
        lines.append(f'%unused{n} = arith.muli %x{n}, %one : i32 loc("scale_{n}")')
        lines.append(f'%x{n + 1} = arith.addi %x{n}, %x0 : i32 loc("layer_{n}")')
    lines += [
        "%none = arith.constant 0 : index",
        '%t = tensor.empty(%none) : tensor<?xf32> loc("tail")',
    ]
    return "\n".join([*lines, f"return %x{count}, %t : i32, tensor<?xf32>", "}"])


@pytest.mark.parametrize("count", [25, 2250])
def test_a_diff_leads_with_the_offending_op_and_says_what_it_leaves_out(show, count):
    Path("a.mlir").write_text(layers(count))
    page = show("trace", "a.mlir", "--tool", "mlir-opt-22", "--", "--canonicalize", **PHONE)

    page.get_by_role("link", name="zero-dim: canonicalize").click()
    assert "tensor<0xf32>" in page.locator(":target").inner_text() and is_in_view(
        page.locator(":target")
    )
    panel = page.locator(".diff:visible")
    assert len(panel.locator("pre").first.inner_text().splitlines()) < 15
    assert ("Left out in all" in panel.inner_text()) == (count > 25)
    # The values that only got other numbers are no change.
    assert not any("arith.addi" in each for each in panel.locator(".added").all_text_contents()[1:])
    assert off_screen(page) == []


def test_on_a_drivers_trace_each_check_has_its_colour_and_every_pass_opens(show):
    args = ["--tool", BIN / "iree-compile", "--", *FOR_THE_CPU]
    page = show("trace", INPUTS / "empty_tail.mlir", *args, **PHONE)

    colours = set()
    for check, sign in (("zero-dim", "<0x"), ("duplicate-location", "loc(")):
        page.locator(".marker a", has_text=check).first.click()
        op = page.locator(":target")
        assert sign in op.inner_text() and is_in_view(op)
        assert check in page.locator(".diff:visible .key").inner_text()
        colours.add(op.evaluate("it => getComputedStyle(it).backgroundColor"))
    assert len(colours) == 2 and page.locator(".strip a").count() > 50
    page.locator(".chips summary").click()
    page.locator(".chips").get_by_role("link", name="input", exact=True).click()
    assert "func.func" in page.locator(".diff:visible").inner_text()
    assert off_screen(page) == []


@pytest.mark.long
def test_the_page_of_a_model_of_100000_ops_is_small(show):
    Path("a.mlir").write_text("\n".join(big_model.model(800, 8, "late", 0)))
    page = show(
        "trace",
        "a.mlir",
        "--tool",
        "mlir-opt-22",
        "--timeout",
        "600",
        "--",
        "-p",
        big_model.pipeline(),
    )

    assert Path("page.html").stat().st_size < 5_000_000
    page.locator(".marker a", has_text="zero-dim").click()
    assert "<0x" in page.locator(":target").inner_text() and is_in_view(page.locator(":target"))


def compare(show, text, base, head, *flags, files=("a.mlir",)):
    for name in files:
        Path(name).write_text(text)
    old, new = (
        script(name, compilers.compiler_text(it)) for name, it in (("b", base), ("h", head))
    )
    sides = ["--base-tool", old, "--head-tool", new]
    page = show("compare", *files, *sides, *flags, "--", compilers.PIPELINE, **PHONE)
    assert is_in_view(page.locator(".answer strong").first)
    return page


def test_a_changed_output_shows_where_the_sides_part(show):
    page = compare(show, compilers.HOISTS, compilers.RIGHT, compilers.OTHER_OUTPUT)
    assert (
        page.locator(".marker.diverges").inner_text()
        == "output differs from here: lower-affine (2)"
    )
    assert "scf.for" in "".join(page.locator(".pipeline > pre .added").all_inner_texts())
    assert off_screen(page) == []


def test_a_wrong_result_shows_both_results(show):
    page = compare(show, compilers.HOISTS, compilers.RIGHT, compilers.WRONG, "--run", "upstream")
    assert page.locator(".results pre").all_inner_texts() == ["4", "9"]
    assert off_screen(page) == []


def test_a_slow_compile_shows_its_time_by_pass(show):
    page = compare(show, compilers.loop_of_inserts(200), compilers.QUICK, compilers.SLOW, "--time")
    assert "one-shot-bufferize" in page.locator(".time-by-pass .slow").first.inner_text()
    assert (
        "affine-loop-unroll (2) gives the slow pass" in page.locator(".time-by-pass").inner_text()
    )
    slow, idle = (
        page.locator(f"rect{it}").first.evaluate("it => getComputedStyle(it).fill")
        for it in (".slow", ":not(.slow)")
    )
    assert slow == "rgb(207, 34, 46)" != idle
    assert off_screen(page) == []


def test_the_one_pass_command_works_when_pasted(show):
    file, pipeline = corpus_case("dead-values-external-call")
    page = show("trace", file, "--tool", "mlir-opt-19", "--", pipeline)

    page.locator(".marker.failed a").click()
    command = page.locator(".diff:visible h4:has-text('in one pass') + pre").inner_text()
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True, cwd="/")
    assert "PLEASE submit a bug report" in done.stderr


def test_rows_lead_to_their_strips_and_the_page_says_which_it_lacks(show):
    files = [f"model-{n}.mlir" for n in range(36)]
    page = compare(show, layers(1), "cse", "cse,canonicalize", files=files)

    assert "draws 30 of the 36 regressions" in page.inner_text("main")
    verdict = page.locator(".answer td strong").first
    assert verdict.evaluate("it => getComputedStyle(it).color") == "rgb(207, 34, 46)"
    page.get_by_role("link", name="model-17.mlir").click()
    assert "model-17.mlir" in page.locator(":target h2").inner_text()


def test_a_check_that_never_ran_is_not_drawn_as_none(show):
    Path("a.mlir").write_text("func.func @f() { no.such_op }")
    page = show("trace", "a.mlir", "--tool", "mlir-opt-22", "--", "--cse")
    assert "zero-dim: not checked" in page.locator(".lane").inner_text()
    page.locator(".marker a").click()
    assert "no.such_op" in page.locator(".diff:visible").inner_text()


def test_a_reductions_page_shows_the_test(show):
    page = show("reduce", ZERO, "--tool", "mlir-opt-22", "--lit", "-o", "out.mlir", "--", PIPELINE)
    assert Path("out.mlir").read_text().strip() in page.inner_text(".answer")
