"""Read the little of YAML that our actions use. actionlint checks that they are YAML."""

import re
import textwrap


def read_action(path):
    return _value(re.sub(r"(?m)^ *#.*\n", "", path.read_text()))


def _value(text):
    text = textwrap.dedent(text)
    if text.startswith("- "):
        return [_value(f"  {item}") for item in re.split(r"(?m)^- ", text)[1:]]
    entries = re.findall(r"(?m)^([\w-]+): ?(.*)\n((?: .*\n)*)", text)
    return {key: _entry(rest, below) for key, rest, below in entries}


def _entry(rest, below):
    if rest == "|":
        return textwrap.dedent(below)
    return _value(below) if below else re.sub(r'^"(.*)"$', r"\1", rest)
