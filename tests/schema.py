"""The JSON Schema of `--json`, from the reports' types. `python -m tests.schema` rewrites it."""

import json
import re

import msgspec

from compiler.model.trace import Trace
from tests.helpers import ROOT
from workers.flows.bisect.model import BisectReport
from workers.flows.compare import CompareReport
from workers.flows.reduce import ReduceReport
from workers.flows.sweep.model import SweepReport

FILE = ROOT / "docs/schema.json"
DOCUMENTS = {
    "trace": "Trace",
    "compare": "CompareReport",
    "bisect": "BisectReport",
    "reduce": "ReduceReport",
    "sweep": "SweepReport",
}
# The manual's names for the types that the code calls otherwise.
_PUBLIC_NAMES = {
    "Stage": "Program",
    "StageNumber": "Stage",
    "Divergence": "Parting",
    "CountChange": "Change",
}


def schema():
    reports = [Trace, CompareReport, BisectReport, ReduceReport, SweepReport]
    text = json.dumps(msgspec.json.schema_components(reports)[1])
    text = re.sub(r'(?<=["/])\w+(?=")', lambda name: _PUBLIC_NAMES.get(name[0], name[0]), text)
    types = json.loads(text)
    # What `to_json` does to a report: it drops a sweep's records, and flattens a reduction.
    del types["SweepReport"]["properties"]["state"]
    del types["SweepReport"]["properties"]["evidence"]
    del types["ReduceReport"]["properties"]["reduction"]
    flattened = dict(types["Reduction"]["properties"])
    flattened["stages"] = flattened.pop("command")
    types["ReduceReport"]["properties"] |= flattened
    for each in types.values():
        each.pop("title", None)
        each.pop("description", None)  # docstrings are for contributors
        if "properties" in each:
            each["required"] = list(each["properties"])  # defaults are printed too
            for field in each["properties"].values():
                field.pop("default", None)
    types["Trace"]["properties"]["parts"] = {"type": "array", "items": {"$ref": "#/$defs/Trace"}}
    used = list(DOCUMENTS.values())
    for name in used:
        named = re.findall(r"#/\$defs/(\w+)", json.dumps(types[name]))
        used += [each for each in dict.fromkeys(named) if each not in used]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "passblame --json",
        "description": "What trace, compare, bisect, reduce or sweep prints. See json.md.",
        "oneOf": [{"$ref": f"#/$defs/{name}"} for name in DOCUMENTS.values()],
        "$defs": {name: types[name] for name in used},
    }


if __name__ == "__main__":
    FILE.write_text(json.dumps(schema(), indent=2) + "\n")
