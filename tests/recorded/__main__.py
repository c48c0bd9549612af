import json
import sys
from itertools import groupby

from tests.recorded import FOLDER, answer, report_of, runs

for name, group in groupby(runs(), key=lambda run: run[0]):
    if name in sys.argv[1:] or not sys.argv[1:]:
        rows = ({"run": run[1:], "answer": answer(name, report_of(*run))} for run in group)
        (FOLDER / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
