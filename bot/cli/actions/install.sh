#!/bin/sh
# Installs the copy of passblame that the runner fetched for `uses:`, apart from the job's Python.
set -eu
root=$(cd "$(dirname "$0")/../../.." && pwd)
venv=$RUNNER_TEMP/passblame-venv

if ! "$PYTHON" -I -c 'import sys; sys.exit(sys.version_info < (3, 11) or sys.platform != "linux")'; then
    echo "::error title=passblame::passblame needs Linux and Python 3.11 or later. Run on ubuntu-24.04, or name a newer Python in the input 'python'."
    exit 2
fi
"$PYTHON" -I -m venv "$venv"
"$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-compile \
    --constraint "$root/requirements.lock" "$root"
