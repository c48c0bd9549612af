"""Run LIT tests with lit's own shell, each under its own settings, and print a line for each.

This is a script. It runs where the compiler does, and can import only lit and the standard library.
Its arguments are the folder that holds lit, and a JSON file that lists the tests.
"""

import importlib
import json
import os
import sys
from pathlib import Path

_LONGEST_OUTPUT = 1 << 16


def main() -> None:
    sys.path.append(sys.argv[1])
    names = ("LitConfig", "TestingConfig", "Test", "TestRunner")
    configs, suites, tests, runner = (importlib.import_module(f"lit.{name}") for name in names)
    lit = configs.LitConfig(
        "lit", [], "error", False, False, [], False, False, False, "lexical", {}
    )
    inherited = dict(os.environ)
    for job in json.loads(Path(sys.argv[2]).read_text()):
        config = suites.TestingConfig.fromdefaults(lit)
        config.environment.update(inherited if job["inherits"] else {}, **job["env"])
        config.substitutions = list(map(tuple, job["substitutions"]))
        config.available_features = set(job["features"])
        config.pipefail, config.recursiveExpansionLimit = job["pipefail"], job["expansions"]
        config.maxIndividualTestTime = 0  # passblame keeps the time
        suite = tests.TestSuite("passblame", job["root"], job["output"], config)
        test = tests.Test(suite, job["name"].split("/"), config)
        try:
            test.setResult(runner.executeShTest(test, lit, False))
            code, output = test.result.code.name, test.result.output or ""
        except Exception as error:  # lit's own workers report these so too
            code, output = "UNRESOLVED", str(error)
        start = max(output.rfind("\n# RUN: at line "), 0)  # the last one that ran is what failed
        output = output[start:][:_LONGEST_OUTPUT] if code not in ("PASS", "XFAIL") else ""
        print(json.dumps([code, output]), flush=True)


if __name__ == "__main__":
    main()
