"""The reference pages list what the code has: no less, and no more."""

import argparse
import json
import re
import tomllib
from functools import cache
from pathlib import Path

import jsonschema
import msgspec
import pytest
from markdown_it import MarkdownIt
from msgspec import inspect

from bot.cli.parser import make_parser
from bot.github.commands import COMMANDS
from bot.settings import Settings
from compiler.config import Config, parse_config
from tests import schema
from tests.helpers import ROOT, corpus_case, corpus_test, passblame

DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.glob("*.md"), ROOT / "examples/quantc/README.md"]
_SHARE_FLAGS = ("trace", "compare", "bisect", "reduce", "sweep")
# The action's own plumbing, and the mark by which a run's stray processes are found.
_PRIVATE_VARIABLES = {"PASSBLAME_ARGUMENTS", "PASSBLAME_BUILD", "PASSBLAME_NAME", "PASSBLAME_RUN"}


def sections(page, level="#+", before="\0"):
    """Under each heading, the cells of each table row, by every name in the row's first cell."""
    parts = re.split(rf"(?m)^{level} (.*)\n", (DOCS / page).read_text().partition(before)[0])
    found = {}
    for heading, text in zip(parts[1::2], parts[2::2], strict=True):
        rows = re.findall(r"(?m)^\| (`.*)\|$", re.split(r"(?m)^#", text)[0])
        cells = [[cell.strip() for cell in row.split("|")] for row in rows]
        found[heading] = {
            name: row for row in cells for name in re.findall("`([^` ]+)[^`]*`", row[0])
        }
    return found


def unnamed(values, row):
    return [value for value in values if f"`{value}`" not in " ".join(row)]


def test_every_command_and_flag():
    [commands] = (a for a in make_parser()._actions if isinstance(a, argparse._SubParsersAction))
    page = sections("command-line.md")
    assert sections("command-line.md", "###").keys() == {
        *commands.choices,
        "The service's variables",
    }
    for name, command in commands.choices.items():
        rows = page[name] | (page["Shared flags"] if name in _SHARE_FLAGS else {})
        rows |= page["Flags for releases"] if name in _SHARE_FLAGS[:4] else {}
        flags = {flag: each for each in command._actions for flag in each.option_strings}
        assert rows.keys() == flags.keys() - {"-h", "--help"}, name
        for flag, row in rows.items():
            assert not unnamed(flags[flag].choices or (), row), flag


def test_every_variable():
    page = sections("command-line.md")
    settings = {each.encode_name: each.default for each in msgspec.structs.fields(Settings)}
    rows = page["The service's variables"]
    assert rows.keys() == settings.keys()
    for name, default in settings.items():
        if default:
            assert rows[name][1] == (
                f"`{default:g}`" if isinstance(default, float) else f"`{default}`"
            )
    sources = (
        path for top in ("bot", "compiler", "workers") for path in (ROOT / top).rglob("*.py")
    )
    used = {name for path in sources for name in re.findall(r"PASSBLAME_\w+", path.read_text())}
    others = {name for name in page["Environment variables"] if name.startswith("PASSBLAME_")}
    assert others == used - settings.keys() - _PRIVATE_VARIABLES


def test_every_command_of_the_bot():
    text = (DOCS / "bot.md").read_text()
    cells = " ".join(re.findall(r"(?m)^\| (`/passblame .*?) \|", text))
    assert set(re.findall(r"`(?:/passblame )?(\w+)", cells)) == COMMANDS.keys()


def _unless_none(kind):
    return kind.types[0] if isinstance(kind, inspect.UnionType) else kind


def test_every_key_of_the_configuration():
    tables = {"Top level": []}
    for field in inspect.type_info(Config).fields:
        kind = _unless_none(field.type)
        if isinstance(kind, inspect.DictType):
            tables[f"`[{field.encode_name}.NAME]`"] = kind.value_type.fields
        elif isinstance(kind, inspect.StructType):
            tables[f"`[{field.encode_name}]`"] = kind.fields
        else:
            tables["Top level"].append(field)
    words = {
        inspect.StrType: "string",
        inspect.LiteralType: "string",
        inspect.BoolType: "boolean",
        inspect.IntType: "integer",
        inspect.FloatType: "number",
        inspect.VarTupleType: "list of strings",
        inspect.DictType: "table of strings",
    }
    page = sections("configuration.md", "###", before="\n## Builds")
    assert page.keys() == tables.keys()
    for table, fields in tables.items():
        assert page[table].keys() == {each.encode_name for each in fields}, table
        for field in fields:
            row, kind = page[table][field.encode_name], _unless_none(field.type)
            assert row[1] == words[type(kind)], row
            assert not unnamed(getattr(kind, "values", ()), row)
            assert (row[2] == "required") == field.required, row
            default = field.default_factory() if callable(field.default_factory) else field.default
            if not field.required and default is not None:
                assert row[2] == f"`{json.dumps(default)}`", row


def test_every_example_of_a_configuration_is_valid():
    blocks = [b for page in PAGES for b in re.findall(r"(?s)```toml\n(.*?)```", page.read_text())]
    examples = [block for block in blocks if "project" not in tomllib.loads(block)]
    assert len(examples) > 3
    for block in examples:
        assert parse_config(block.encode(), block) != Config()


def test_the_published_schema_is_that_of_the_code():
    published = json.loads(schema.FILE.read_text())
    jsonschema.Draft202012Validator.check_schema(published)
    assert published == schema.schema(), "run: python -m tests.schema"


def test_every_field_of_the_json():
    types = {n: t["properties"] for n, t in schema.schema()["$defs"].items() if "properties" in t}
    page = sections("json.md", "###")
    page["SweepResult"] |= page["Result"]
    assert page.keys() == types.keys()
    for name, fields in types.items():
        assert page[name].keys() == fields.keys(), name
        for field, kind in fields.items():
            values = [v for each in kind.get("anyOf", [kind]) for v in each.get("enum", ())]
            assert not unnamed(filter(None, values), page[name][field]), (name, field)


def document(command, *args):
    """What a command prints, once it is seen to fit the schema, and its own part of that."""
    published = json.loads(schema.FILE.read_text())
    for each in published["$defs"].values():
        each["additionalProperties"] = False  # readers must allow more, but today there are none
    found = passblame(command, "--json", *args).json
    own = {"$ref": f"#/$defs/{schema.DOCUMENTS[command]}"}
    jsonschema.Draft202012Validator(published | own).validate(found)
    return found


def test_a_real_trace_fits_the_schema():
    zero, pipeline = corpus_case("zero-canonicalize-divui")
    Path("two.mlir").write_text(f"{zero.read_text()}\n// -----\n{zero.read_text()}")
    split = ["--html", "page.html", "--", pipeline, "--split-input-file"]
    found = document("trace", "two.mlir", "--tool", "mlir-opt-22", *split)
    assert found["parts"][1]["findings"] and found["diffs"]


def test_real_documents_of_every_command_fit_the_schema(project):
    old = project.commit(22, {"tests/a.mlir": corpus_test("dead-values-external-call")})
    file, repo = project.folder / "tests/a.mlir", ["--repo", project.folder]
    assert document("sweep", *repo)["base"] is None
    new = project.commit(19)
    assert document("sweep", *repo)["events"][0]["bisect"]["culprit"] == new
    assert document("trace", file, "--tool", "mlir-opt-19")["outcome"]["replay"]
    assert document("compare", *repo, "--base", old, "--head", new)["results"][0]["differences"]
    assert document("bisect", file, *repo, "--old", old)["culprit"] == new
    assert document("reduce", file, "--tool", "mlir-opt-19", "--lit", "-o", "out.mlir")["test"]


@cache
def _anchors(page):
    tokens = MarkdownIt().parse(page.read_text())
    headings = [tokens[at + 1].content for at, it in enumerate(tokens) if it.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    tokens = MarkdownIt().enable("table").parse(page.read_text())
    inline = [child for token in tokens for child in token.children or ()]
    targets = [each.attrs.get("href") or each.attrs.get("src") for each in inline]
    broken = []
    for target in filter(None, targets):
        path, _, anchor = target.partition("#")
        file = page.parent / path if path else page
        if "://" not in target and (not file.exists() or (anchor and anchor not in _anchors(file))):
            broken.append(target)
    assert not broken


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert set(re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", readme)) == {
        page.name for page in DOCS.glob("*.md")
    }


def test_the_manual_is_short_enough_to_read():
    pages = [ROOT / "README.md", *(page for page in DOCS.glob("*.md") if page.name != "json.md")]
    assert sum(len(page.read_text().split()) for page in pages) <= 18_000
