import sys
from collections import defaultdict

from tests.recorded import FOLDER, answer, laid_out, report_of, runs

cases = defaultdict(dict)
for name, tool, dumps in runs():
    if name in sys.argv[1:] or not sys.argv[1:]:
        cases[name][f"{tool} {dumps}"] = answer(name, report_of(name, tool, dumps))
for name, answers in cases.items():
    (FOLDER / f"{name}.json").write_text(laid_out(answers) + "\n")
