"""Textual pass pipelines, as a list of leaf passes."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from compiler.support.errors import PassblameError

ANY_OP = "any"
MODULE_OP = "builtin.module"

_NAME = re.compile(r"\s*(unknown<.{0,300}?>(?=[,){\s]|$)|[^\s,(){}]*)\s*")
_OPTION_TOKEN = re.compile(r"""[{}]|"[^"]*"|'[^']*'""")
_OPTION_NAME = re.compile(r"([^\s=]++)")
_OPTION_VALUE = re.compile(r"""\{|"[^"]*"|'[^']*'|[^\s{"']++""")
_DEEPEST = 64


class PipelinePass(NamedTuple):
    name: str
    options: str  # with its braces
    anchors: tuple[str, ...]  # the ops that it is nested under, outermost first


def parse_pipeline(text: str) -> list[PipelinePass]:
    """List the leaf passes of `builtin.module(a,func.func(b{x=1}))`, left to right."""
    passes: list[PipelinePass] = []
    anchors: list[str] = []
    index = 0
    while index < len(text):
        match = _NAME.match(text, index)
        assert match is not None
        name, index = match.group(1), match.end()
        follower = text[index : index + 1]
        if follower == "(":
            anchors.append(name)
            if len(anchors) > _DEEPEST:
                raise PassblameError(f"the pass pipeline is nested more than {_DEEPEST} deep.")
            index += 1
        elif name:
            end = _options_end(text, index) if follower == "{" else index
            passes.append(PipelinePass(name, text[index:end], tuple(anchors)))
            index = end
        elif follower == ")" and anchors:
            anchors.pop()
            index += 1
        elif follower in (",", ""):
            index += 1
        else:
            raise PassblameError(f"the pass pipeline has a stray '{follower}'.")
    if anchors:
        raise PassblameError("the pass pipeline has a '(' that is never closed.")
    return passes


def announced_pipeline(output: str) -> list[PipelinePass] | None:
    """Parse the pipeline that a compiler prints on request, before its first pass."""
    _, marker, text = output.partition("Pass Manager with ")
    text = text.partition("\n")[2].replace("(\n\n", "(")
    try:
        return parse_pipeline(text.partition("\n\n")[0]) if marker else None
    except PassblameError:
        return None


def format_pipeline(passes: Sequence[PipelinePass]) -> str:
    text = ""
    anchors: tuple[str, ...] = ()
    for pass_ in passes:
        while pass_.anchors[: len(anchors)] != anchors:
            text, anchors = text + ")", anchors[:-1]
        text += "," if text else ""
        text += "".join(f"{anchor}(" for anchor in pass_.anchors[len(anchors) :])
        text += pass_.name + pass_.options
        anchors = pass_.anchors
    return text + ")" * len(anchors)


def is_flat(passes: Sequence[PipelinePass]) -> bool:
    """Whether every pass runs on the module, or on a named kind of op directly inside it."""
    nested = (each.anchors for each in passes if len(each.anchors) != 1)
    return all(len(anchors) == 2 and anchors[1] not in (ANY_OP, anchors[0]) for anchors in nested)


def _options_end(text: str, opening: int) -> int:
    depth = 0
    for match in _OPTION_TOKEN.finditer(text, opening):
        depth += (match.group() == "{") - (match.group() == "}")
        if depth == 0:
            return match.end()
    raise PassblameError("the pass pipeline has a '{' that is never closed.")


def options_in(pass_: PipelinePass) -> dict[str, str]:
    """Map each of a pass's options to what follows its name: `=4`, or nothing."""
    text, options, index = pass_.options[1:-1], {}, 0
    while name := _OPTION_NAME.search(text, index):
        index = name.end()
        while piece := _OPTION_VALUE.match(text, index):
            index = _options_end(text, index) if piece.group() == "{" else piece.end()
        options[name.group(1)] = text[name.end() : index]
    return options


def with_options(pass_: PipelinePass, options: Mapping[str, str]) -> PipelinePass:
    spelled = " ".join(f"{name}{value}" for name, value in options.items())
    return pass_._replace(options=f"{{{spelled}}}" if spelled else "")
