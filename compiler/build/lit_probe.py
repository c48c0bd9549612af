"""Load a project's LIT configuration with lit's own discovery, and print it as JSON.

This is a script. It runs where the build does, because a configuration is the project's code, and
it can import only lit and the standard library. Its arguments are the folder that holds lit, and
the configuration files.
"""

import importlib
import inspect
import json
import os
import sys
from pathlib import Path
from typing import Any


def main() -> None:
    sys.path.append(sys.argv[1])
    # What a configuration prints must not get into the result.
    result = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    # The format is not used, and lit 23 refuses the argument that most configurations give it.
    importlib.import_module("lit.formats").ShTest.__init__ = lambda *_, **__: None
    root, inherited = Path.cwd(), dict(os.environ)
    folders: dict[str, dict[str, Any] | None] = {}
    for file in sys.argv[2:]:
        # A site's configuration comes first, and has loaded the one among the sources.
        if str(Path(file).parent) not in folders:
            folders = _suite(root, (root / file).parent, inherited) | folders
    with result:
        json.dump({"root": str(root), "folders": folders}, result)


def _suite(root: Path, place: Path, inherited: dict[str, str]) -> dict[str, dict[str, Any] | None]:
    """Load a LIT suite's settings, by folder. A folder whose file fails to load gets None."""
    folders: dict[str, dict[str, Any] | None] = {}
    try:
        discovery, lit_config = importlib.import_module("lit.discovery"), _lit_config()
        suite, _ = discovery.getTestSuite(str(place), lit_config, {})
        top = Path(suite.source_root)
        name = top.relative_to(root)
    except (Exception, SystemExit):
        return {}
    local = {file.parent.relative_to(top) for file in top.rglob("lit.local.cfg*")}
    cache: dict[object, object] = {}
    for folder in sorted({Path(), *local}):
        try:
            config = discovery.getLocalConfig(suite, folder.parts, lit_config, cache)
            folders[str(name / folder)] = _settings(config, inherited)
        except (Exception, SystemExit):
            folders[str(name / folder)] = None
    return folders


def _lit_config() -> object:
    make = importlib.import_module("lit.LitConfig").LitConfig
    given = {"progname": "lit", "path": [], "valgrindArgs": [], "params": {}}
    given |= {"diagnostic_level": "error", "order": "lexical"}
    # The others are switches, and differ between lit's releases.
    parameters = inspect.signature(make).parameters.values()
    return make(**{p.name: given.get(p.name, False) for p in parameters if p.default is p.empty})


def _settings(config: Any, inherited: dict[str, str]) -> dict[str, Any]:
    """Turn a lit configuration into plain data, without the builder's own environment."""
    env = {name: str(v) for name, v in config.environment.items() if v != inherited.get(name)}
    for name in env:
        if name.endswith("PATH"):
            known = inherited.get(name, "").split(":")
            env[name] = ":".join(part for part in env[name].split(":") if part not in known)
    return {
        "substitutions": [(str(old), str(new)) for old, new in config.substitutions],
        "features": sorted(map(str, config.available_features)),
        "env": env,
        "unsupported": bool(config.unsupported),
        "pipefail": bool(config.pipefail),
        "expansions": config.recursiveExpansionLimit,
        "suffixes": sorted(map(str, config.suffixes)),
        "excludes": sorted(map(str, config.excludes)),
    }


if __name__ == "__main__":
    main()
