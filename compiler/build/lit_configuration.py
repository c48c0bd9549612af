"""Record a project's LIT configuration with its build. It cannot be loaded without the folder."""

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from compiler.commands.lit_inputs import SUITE_CONFIGURATIONS
from compiler.host.git import Tree
from compiler.host.process import Command, Launcher
from compiler.host.python import in_python, lit_package
from compiler.host.sandbox import SandboxError
from compiler.support.errors import PassblameError

_SITE_NAMES = frozenset({"lit.site.cfg.py", "lit.site.cfg"})
_DEEPEST = 5
_MOST_SUITES = 40
_SECONDS = 60
_LARGEST = 16 << 20


def record_configuration(
    launch: Launcher, base: Command, checkout: Path, trees: Sequence[Tree], tool: str, record: Path
) -> None:
    """Save as JSON the checkout's LIT configuration, and which programs lie beside its tool."""
    beside = (checkout / tool).parent.glob("*")
    programs = sorted(it.name for it in beside if os.access(it, os.X_OK) and it.is_file())
    files = _configuration_files(checkout, {checkout / tree.path for tree in trees})
    if not files:  # unlike no record at all, this says that the commit has no configuration
        record.write_text(json.dumps({"root": "", "folders": {}, "programs": programs}))
        return
    package = lit_package()
    probe = Path(__file__).with_name("lit_probe.py")
    command = replace(base, timeout=_SECONDS, stdout=record, merge_stdout=False)
    command = in_python(
        command, "-B", str(probe), str(package.parent), *files, needs=[probe, package]
    )
    with contextlib.suppress(PassblameError, SandboxError, OSError, ValueError, TypeError):
        if launch(command).ok and record.stat().st_size <= _LARGEST:
            record.write_text(json.dumps(json.loads(record.read_bytes()) | {"programs": programs}))
            return
    record.unlink(missing_ok=True)


def _configuration_files(checkout: Path, submodules: set[Path]) -> list[str]:
    """Find lit's configuration files in a checkout, those that the build generated first."""
    sites, sources = list[str](), list[str]()
    for folder, inner, names in os.walk(checkout):
        here = Path(folder).relative_to(checkout)
        sites += [str(here / name) for name in _SITE_NAMES.intersection(names)]
        sources += [str(here / name) for name in SUITE_CONFIGURATIONS.intersection(names)]
        own = (name for name in sorted(inner) if Path(folder, name) not in submodules)
        wanted = [name for name in own if not name.startswith((".", "CMakeFiles"))]
        inner[:] = wanted if len(here.parts) < _DEEPEST else []
    return [*sites[:_MOST_SUITES], *sources[:_MOST_SUITES]]
