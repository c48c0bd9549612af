"""Observations on disk, so that an interrupted command goes on where it was."""

from pathlib import Path

import msgspec

from workers.steps import Observation


class _Entry(msgspec.Struct):
    key: str
    observation: Observation
    format: int = 1


class Journal(dict[str, Observation]):
    def __init__(self, file: Path) -> None:
        self._file = file
        for line in file.read_bytes().splitlines() if file.exists() else ():
            try:
                entry = msgspec.json.decode(line, type=_Entry)
            except msgspec.DecodeError:
                continue  # cut off by the interruption; its step is done again
            super().__setitem__(entry.key, entry.observation)

    def __setitem__(self, key: str, observation: Observation) -> None:
        super().__setitem__(key, observation)
        with self._file.open("ab") as stream:
            stream.write(b"\n" + msgspec.json.encode(_Entry(key, observation)))

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)
