"""The JSON and the text report of every corpus case, in every way of dumping.

They guard changes that should change no answer. `python -m tests.recorded` records them anew; read
the diff before you commit it. A key that the JSON gains is no difference.
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from bot.cli import trace as command
from bot.cli.parser import make_parser
from bot.report.document import to_json
from bot.report.render import render_report
from bot.report.styles import Markdown, Terminal
from tests.helpers import CORPUS

FOLDER = Path(__file__).parent
DEBIAN = ("mlir-opt-16", "mlir-opt-19", "mlir-opt-22")
DUMPS = {
    "stream": ["--dumps", "stream"],
    "files": ["--dumps", "files"],
    "headers": ["--dumps", "files", "--check", "none"],
    "log": [],
}
FOR_A_LOG = [
    *("--mlir-print-ir-before-all", "--mlir-print-ir-after-all"),
    *("--mlir-print-debuginfo", "--mlir-disable-threading"),
]


class Marked(Terminal):
    """Backticks record which words a terminal would show in colour."""

    def code(self, text):
        return Markdown().code(text)


def case_of(name):
    [folder] = CORPUS.glob(f"*/{name}")
    return folder, json.loads((folder / "case.json").read_text())


def runs():
    """Each case, tool and kind of dumps. MLIR 16 has only the stream; some logs are unsteady."""
    for folder in sorted([*CORPUS.glob("failures/*"), *CORPUS.glob("invariants/*")]):
        case = case_of(folder.name)[1]
        for run in case.get("runs", [case]):
            for dumps in DUMPS if run["tool"] in DEBIAN else ():
                lacks_it = run["tool"] == "mlir-opt-16" and dumps in ("files", "headers")
                has_no_log = dumps == "log" and (
                    run.get("outcome") in ("timeout", "rejected") or case.get("flaky")
                )
                if not lacks_it and not has_no_log:
                    yield folder.name, run["tool"], dumps


def report_of(name, tool, dumps):
    folder, case = case_of(name)
    file, pipeline = str(folder / "input.mlir"), f"--pass-pipeline={case['pipeline']}"
    checks = ["--check", case["check"]] if "check" in case and dumps != "headers" else []
    with tempfile.NamedTemporaryFile() as log, mock.patch.object(command, "show") as show:
        words = [file, "--tool", tool, "--timeout", "1.5" if hangs(case, tool) else "60"]
        if dumps == "log":
            env = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}
            subprocess.run(
                [tool, file, pipeline, *FOR_A_LOG, "-o", os.devnull], stderr=log, env=env
            )
            words = ["--log", log.name]
        options = make_parser().parse_args(["trace", *words, *DUMPS[dumps], *checks])
        options.args = None if dumps == "log" else [pipeline]
        command.run(options)
    report = show.call_args.args[0]
    report.traces[0].reproducer = "input.mlir"
    return report


def hangs(case, tool):
    return any(run["tool"] == tool and run["outcome"] == "timeout" for run in case.get("runs", ()))


def answer(name, report):
    def portable(text):
        """Without paths, addresses, and the long lines that a path's length cuts elsewhere."""
        text = text.replace(f"{case_of(name)[0]}/", "")
        text = re.sub(r'(?m)(note: see current operation).*?(?=\\n|",$|$)', r"\1", text)
        return re.sub(r"/[\w/.-]+/evidence/\w+/|\b0x[0-9a-f]{8,}", "", text)

    document = json.loads(portable(to_json(report)))
    for part in (document["outcome"], *document["findings"]):
        (part["replay"] or {}).pop("ir", None)
    with mock.patch("bot.report.render.shorten", lambda text, _: text):
        text = render_report(report, Marked(colour=False, verbose=False))
    return {"json": document, "text": portable(text).splitlines()}


def recorded(name, tool, dumps):
    return json.loads((FOLDER / f"{name}.json").read_text())[f"{tool} {dumps}"]


def laid_out(value, indent=""):
    """JSON in which what fits on a line stays on one, so that a diff of it is short."""
    flat, inner = json.dumps(value, ensure_ascii=False), indent + "  "
    if len(flat) < 80 or not isinstance(value, dict | list):
        return flat
    if isinstance(value, list):
        items = [laid_out(each, inner) for each in value]
    else:
        items = [f'"{key}": {laid_out(each, inner)}' for key, each in value.items()]
    return f"{flat[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{flat[-1]}"


def with_keys_of(old, new):
    """`new`, less the keys that `old` lacks."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: with_keys_of(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(with_keys_of, old, new))
    return new
