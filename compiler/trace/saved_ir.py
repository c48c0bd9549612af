"""Save the IR from before a guilty pass, for a report to point to."""

import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from compiler.model.trace import Note, Pass, Replay
from compiler.support.errors import PassblameError

SaveFile = Callable[[Path, str], Path]  # copies a file out of the scratch folder, under a name

_LARGEST_INLINE = 12 << 10


def save_ir(file: Path, guilty: Pass, save: SaveFile, notes: list[Note]) -> Replay:
    safe_name = re.sub(r"[^\w-]+", "_", guilty.name, flags=re.ASCII)[:80]
    name = f"before-{guilty.position}-{safe_name}.mlir"
    try:
        saved = save(file, name)
    except (OSError, PassblameError) as error:
        # A full cache must not cost a finished trace.
        note = Note("cache-unwritable", getattr(error, "strerror", None) or str(error))
        notes.extend([note] * (note not in notes))
        saved = Path(shutil.copyfile(file, Path(tempfile.mkdtemp(prefix="passblame-"), name)))
    is_short = file.stat().st_size <= _LARGEST_INLINE
    ir = file.read_text("utf-8", "replace").strip() if is_short else None
    return Replay(file=str(saved), command=None, confirmed=False, ir=ir)
