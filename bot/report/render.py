"""Fill a template in."""

import contextlib
import json
import re
from collections.abc import Callable
from pathlib import Path

import jinja2
import msgspec
from jinja2.bccache import Bucket

import templates
from bot.report import cases, choices
from bot.report.styles import Style, Terminal
from compiler.checks import CHECKS, traits_of
from compiler.commands.reproducer import file_name
from compiler.host.home import cache_folder
from compiler.model.trace import NO_RESULT
from compiler.regressions import follow_of
from compiler.support.errors import PassblameError
from compiler.support.text import shorten


class _OptionalCache(jinja2.FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):  # a full disk must not cost the report
            super().dump_bytecode(bucket)


def _compiled_templates() -> _OptionalCache | None:
    try:
        return _OptionalCache(str(cache_folder("templates")))
    except PassblameError:
        return None


def render_report(report: msgspec.Struct, style: Style, **context: object) -> str:
    is_history = getattr(report, "start", None) is not None
    template = "history" if is_history else str(report.__struct_config__.tag)
    return render(template, style, report=report, **context)


def render(template: str, style: Style, **context: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(templates.__file__).parent),
        bytecode_cache=_compiled_templates(),
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # `pass_context` keeps Jinja from applying a style at compile time, into the shared cache.
    for name in ("code", "block", "strong"):
        environment.filters[name] = _at_run_time(getattr(style, name))
    environment.filters |= {"sentence": _sentence, "lines": _lines, "shorten": shorten}
    environment.filters |= {"toml": _toml, "upper_first": lambda text: text[:1].upper() + text[1:]}
    environment.globals |= {"table": style.table, "fold": style.fold, "verbose": style.verbose}
    # Markdown folds its details away, but a row for each healthy test would be noise there too.
    environment.globals["lists_all"] = isinstance(style, Terminal) and style.verbose
    of_locations = [name for name, check in CHECKS.items() if check.compares_locations]
    environment.globals |= {"choose": choices, "case": cases, "follow_of": follow_of}
    environment.globals["file_name"] = file_name
    environment.globals |= {"traits_of": traits_of, "checks_of_locations": of_locations}
    environment.globals["no_result"] = NO_RESULT
    # A reader on GitHub has neither the worker's files nor its binary.
    environment.globals["remote"] = context.pop("remote", False)
    environment.globals |= {"previous": None, "site": None, "is_page": False}
    text = environment.get_template(f"{template}.j2").render(context)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def _at_run_time(method: Callable[..., str]) -> Callable[..., str]:
    return jinja2.pass_context(lambda _, *args: method(*args))


def _toml(value: object) -> str:
    """Spell a string or a list as TOML, which writes those as JSON does."""
    return json.dumps(value, ensure_ascii=False)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _sentence(text: str) -> str:
    """Join the lines of a template block into one, with no space before punctuation."""
    return "".join(it if re.match(r"[,.;:](?!\S)", it) else f" {it}" for it in _lines(text)).strip()
