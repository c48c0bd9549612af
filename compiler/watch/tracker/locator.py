"""The unit that each dump shows. Ops that the module has not shown are added as they come."""

from compiler.commands.pipeline import MODULE_OP
from compiler.dumps.events import Dump
from compiler.ir.scanner import Key, identify, is_function
from compiler.watch.tracker import likeness
from compiler.watch.tracker.positions import Positions
from compiler.watch.tracker.timeline import Timeline
from compiler.watch.tracker.units import Unit


class Locator:
    def __init__(self, timeline: Timeline, positions: Positions, has_module: bool) -> None:
        self.has_module = has_module
        self.overwritten: set[Unit] = set()  # since the last dump of the module
        self.is_mixed_up = False  # among threads, a dump has shown an op that cannot be there
        self._timeline = timeline
        self._root = timeline.root
        self._positions = positions

    def unit_of(self, dump: Dump) -> Unit | None:
        """Return the tracked op that a dump shows, or None if the dump should be ignored."""
        if not dump.text:  # cut off; only a failure's header is enough
            unit = self._positions.latest if self._positions.ends_latest(dump) else self._root
            return unit if dump.failed else None
        key, root = identify(dump.text), self._root
        found, is_shared = root.in_folders(dump.folders or ())
        if is_shared:
            self.overwritten.update(found)
            return None
        if dump.folders is None:
            unit = self._match(key, dump)
        else:
            unit = found[0] if found else likeness.find_unit(root, key, dump.text, None)
            unit = None if unit is root and dump.folders else unit
        if dump.failed:
            # A pass that fails half-way can leave its op looking like another.
            is_running = unit and self._positions.is_in(unit, dump)
            if self._positions.ends_latest(dump) and not is_running:
                return self._positions.latest
            return unit or self._timeline.adopt(key)
        if unit is root and not self.has_module:
            self.meet_module(dump)
        return unit or self._meet(key, dump)

    def _match(self, key: Key, dump: Dump) -> Unit | None:
        root = self._root
        latest = self._positions.latest
        ends_latest = self._positions.ends_latest(dump)
        is_container = self.has_module and not is_function(key[0])
        if is_container and (unit := likeness.find_by_content(root, key, dump.text)):
            return unit
        if ends_latest and latest and latest.key == key:
            return latest
        near = latest if self._positions.is_paired else None
        unit = likeness.find_unit(root, key, dump.text, near)
        if unit is None:
            return root if key[0] == MODULE_OP else latest if ends_latest else None
        if unit.span is not None or not unit.ran or not self._positions.passes:
            return unit
        # Only the module's own dump tells two ops of one name apart. Without it, a second op
        # shows by starting the same passes again.
        is_first_pass = dump.pass_name == self._positions.passes[0]
        if not is_first_pass or (unit is root and root.latest.by_key.get(key)):
            return unit
        if any(likeness.parts_named(dump.text, {key})):
            return root
        return None if likeness.is_other_op(unit, dump.text, dump.is_before) else unit

    def _meet(self, key: Key, dump: Dump) -> Unit:
        """Start tracking an op that no dump has shown before. It replaces known ops inside it."""
        timeline, known = self._timeline, self._root.latest.by_key
        inside = [] if self.has_module else likeness.parts_named(dump.text, set(known))
        absorbed = [unit for part in inside for unit in known.pop(part.key, ())]
        unit = timeline.adopt(key)
        self.is_mixed_up |= self._positions.is_threaded and self.has_module
        if not absorbed:
            self._take_first_sight(unit, dump.text, dump.is_before)
            return unit
        unit.ran = max(each.floor for each in absorbed)
        position = self._positions.place(unit, dump.pass_name)
        for each, text in [*((each, "") for each in absorbed), (unit, dump.text)]:
            timeline.record(position, each, text, doubted={check.name for check in timeline.checks})
        return unit

    def meet_module(self, dump: Dump) -> None:
        """Record the first dump of the whole module. Parts not seen before count as the input's."""
        self.has_module, text = True, dump.text
        if not self._positions.passes:
            return self._take_first_sight(self._root, text, dump.is_before)
        pieces, start = [], 0
        for part in likeness.parts_named(text, set(self._root.latest.by_key)):
            pieces.append(text[start : part.start])
            start = part.end
        rest = "".join([*pieces, text[start:]])
        # After a pass, the rest may hold ops moved out of those seen. They must not count twice.
        if dump.is_before or any(check.count_in(rest) for check in self._timeline.checks):
            self._take_first_sight(self._timeline.adopt(("", None)), rest, dump.is_before)
        return None

    def _take_first_sight(self, unit: Unit, text: str, is_before: bool) -> None:
        known = len(self._timeline.findings)
        self._timeline.catch_up(unit, text)
        for finding in () if is_before else self._timeline.findings[known:]:
            finding.origin = "unknown"
