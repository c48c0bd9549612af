"""Fuzz one parser with atheris: python -m tests.fuzz TARGET [SECONDS]

An input that breaks it is saved in the current folder. Add it to tests/fuzz/test_fuzz.py.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["compiler", "bot"]):
    from tests.fuzz import targets
from tests.fuzz.seeds import seeds

name, seconds = sys.argv[1], "".join(sys.argv[2:3]) or "60"
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(seeds(name)):
        Path(corpus, str(number)).write_bytes(seed)
    flags = [f"-max_total_time={seconds}", "-timeout=5", "-max_len=16000", "-verbosity=0"]
    flags += ["-print_final_stats=1", f"-artifact_prefix={name}-"]
    atheris.Setup([sys.argv[0], corpus, *flags], lambda data: targets.run(name, data))
    atheris.Fuzz()
