"""The edits that shrink IR. Each lists its targets and changes some; none judges the result."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from compiler.ir.lexer import closing
from compiler.ir.scanner import symbol_in
from compiler.reduce.tree import Block, Node, Value, signature

_CAST = '"builtin.unrealized_conversion_cast"'
_FUNCTION_TYPE = "function_type = ("
_DENSE = re.compile(
    r'dense(?:<(?:"0x[0-9A-Fa-f]{64,}"|\[[^<>]{48,}\])>|_resource<[^<>]*>)( : [^,}]*)'
)
_SUCCESSORS = re.compile(r"\s*\[(\^[^\]]*)\]")
_SYMBOL_USE = re.compile(r'@([\w$.]+)|@"([^"]*)"')


class Edit(NamedTuple):
    targets: Callable[[Node], list[Any]]
    apply: Callable[[Node, Sequence[Any]], None]


def _is_function(node: Node) -> bool:
    has_body = len(node.regions) == 1 and bool(node.regions[0])
    return has_body and _FUNCTION_TYPE in node.head + node.tail


def _symbol(node: Node) -> str | None:
    return symbol_in(node.head + node.tail)


def _symbols_used_by(node: Node) -> set[str]:
    text = node.head + node.tail
    return {bare or quoted for bare, quoted in _SYMBOL_USE.findall(text)} if "@" in text else set()


def _free_functions(root: Node) -> list[Node]:
    """List the functions that nothing refers to, so that their signatures can change."""
    used = {symbol for node in root.walk() for symbol in _symbols_used_by(node)}
    return [node for node in root.walk() if _is_function(node) and _symbol(node) not in used]


def _retype(function: Node, results: list[Value] | None = None) -> None:
    """Update a function's type to match its entry block's arguments, and `results` if given."""
    text = function.head + function.tail
    start = text.index(_FUNCTION_TYPE) + len(_FUNCTION_TYPE) - 1
    arrow = closing(text, start) + 1
    inputs, _, outputs = signature(function.blocks[0].arguments, results or []).partition(") -> (")
    old, new = text[start:arrow], f"{inputs})"
    if results is not None:
        rest = text[arrow + 4 :]
        end = closing(rest, 0) + 1 if rest[0] == "(" else _end_of_type(rest)
        old, new = f"{old} -> {rest[:end]}", f"{new} -> ({outputs}"
    function.edit_attributes(f"function_type = {old}", f"function_type = {new}")
    # These have an entry for each argument or result.
    for name in ("arg_attrs = [", "res_attrs = ["):
        text = function.head + function.tail
        if (at := text.find(name)) >= 0:
            entry = text[at : closing(text, at + len(name) - 1) + 1]
            function.edit_attributes(f"{entry}, ", "")
            function.edit_attributes(f", {entry}", "")


def _end_of_type(text: str) -> int:
    name = re.match(r"[!\w.$]*", text)
    assert name is not None
    return closing(text, name.end()) + 1 if text[name.end() : name.end() + 1] == "<" else name.end()


def _supply_missing_values(root: Node) -> None:
    """Define each value whose op was deleted, as a new function argument or an opaque cast."""
    nodes = list(root.walk())
    defined = {value for node in nodes for value in node.results}
    defined.update(value for node in nodes for block in node.blocks for value in block.arguments)
    free, grown = set(_free_functions(root)), set()
    for node in nodes:
        for value in node.operands:
            if value in defined:
                continue
            defined.add(value)
            owner = node.parent
            while owner is not None and owner.parent is not None and not _is_function(owner):
                owner = owner.parent
            assert owner is not None
            if owner in free:
                owner.blocks[0].arguments.append(value)
                grown.add(owner)
            else:
                owner.blocks[0].ops.insert(0, Node(_CAST, results=[value], parent=owner))
    for function in grown:
        _retype(function)


def _delete(root: Node, doomed: Sequence[Node]) -> None:
    gone, symbols = set(doomed), {_symbol(node) for node in doomed}
    for node in list(root.walk()):
        for block in node.blocks:
            kept = (op for op in block.ops if op not in gone)
            block.ops = [op for op in kept if not _symbols_used_by(op) & symbols]
    _supply_missing_values(root)


def _symbols(root: Node) -> list[Node]:
    return [node for node in root.walk() if node.parent and node.parent.name.endswith('module"')]


def _inner_ops(root: Node) -> list[Node]:
    """List the ops inside functions, all but terminators, each before the ops that it uses."""
    blocks = (block for n in root.walk() if not n.name.endswith('module"') for block in n.blocks)
    inner = {op for block in blocks for op in block.ops[:-1]}
    return [node for node in root.walk() if node in inner][::-1]


def _hoist(root: Node, wrappers: Sequence[Node]) -> None:
    """Replace each of these ops with the ops in its regions."""
    for wrapper in wrappers:
        assert wrapper.parent is not None
        body = [op for region in wrapper.regions for op in (region[0].ops[:-1] if region else ())]
        for block in wrapper.parent.blocks:
            if wrapper in block.ops:
                at = block.ops.index(wrapper)
                block.ops[at : at + 1] = body
        for op in body:
            op.parent = wrapper.parent
    _supply_missing_values(root)


Region = list[Block]


def _successors(block: Block) -> list[str]:
    labels = _SUCCESSORS.match(block.ops[-1].head) if block.ops else None
    return labels.group(1).split(", ") if labels else []


def _branching_regions(root: Node) -> list[Region]:
    return [region for node in root.walk() for region in node.regions if len(region) > 1]


def _reachable(region: Region) -> set[str]:
    by_label, found, waiting = {each.label: each for each in region}, set(), [region[0].label]
    while waiting:
        if (label := waiting.pop()) not in found and label in by_label:
            found.add(label)
            waiting += _successors(by_label[label])
    return found


def _unreachable_blocks(root: Node) -> list[tuple[Region, Block]]:
    regions = ((region, _reachable(region)) for region in _branching_regions(root))
    return [(region, each) for region, live in regions for each in region if each.label not in live]


def _drop_blocks(root: Node, blocks: Sequence[tuple[Region, Block]]) -> None:
    for region, block in blocks:
        region.remove(block)
    _supply_missing_values(root)


def _branches(root: Node) -> list[tuple[Region, Block, str]]:
    blocks = ((region, block) for region in _branching_regions(root) for block in region)
    return [(region, block, label) for region, block in blocks for label in _successors(block)]


def _take_branches(root: Node, branches: Sequence[tuple[Region, Block, str]]) -> None:
    """Replace each branch with its target block's ops, unless something else jumps there too."""
    for region, block, label in branches:
        target = next((each for each in region[1:] if each.label == label), block)
        if target is block or block not in region or label not in _successors(block):
            continue
        was_live, old = _reachable(region), block.ops
        block.ops = old[:-1] + target.ops
        kept = _reachable(region) | {each.label for each in region if each.label not in was_live}
        others = [each for each in region if each.label in kept and each is not target]
        if any(label in _successors(each) for each in others):
            block.ops = old
        else:
            region[:] = others
    _supply_missing_values(root)


def _returned(root: Node) -> list[tuple[Node, int]]:
    functions = (it for it in _free_functions(root) if len(it.blocks) == 1 and it.blocks[0].ops)
    return [(each, at) for each in functions for at in range(len(each.blocks[0].ops[-1].operands))]


def _drop_results(root: Node, results: Sequence[tuple[Node, int]]) -> None:
    for function, index in reversed(results):
        operands = function.blocks[0].ops[-1].operands
        del operands[index]
        _retype(function, operands)


def _forwardable(root: Node) -> list[tuple[Node, Value]]:
    """List each single-result op with each operand of the same type, which could replace it."""
    ops = (op for op in _inner_ops(root) if len(op.results) == 1)
    return [(op, value) for op in ops for value in op.operands if value.type == op.results[0].type]


def _forward(root: Node, pairs: Sequence[tuple[Node, Value]]) -> None:
    stand_ins = {op.results[0]: value for op, value in pairs}
    for node in root.walk():
        node.operands = [stand_ins.get(value, value) for value in node.operands]
    _delete(root, [op for op, _ in pairs])


def _unused_arguments(root: Node) -> list[tuple[Node, Value]]:
    used = {value for node in root.walk() for value in node.operands}
    functions = _free_functions(root)
    return [(f, value) for f in functions for value in f.blocks[0].arguments if value not in used]


def _drop_arguments(root: Node, arguments: Sequence[tuple[Node, Value]]) -> None:
    for function, value in arguments:
        function.blocks[0].arguments.remove(value)
    for function in {function for function, _ in arguments}:
        _retype(function)


def _splat(root: Node, constants: Sequence[Node]) -> None:
    def zero(match: re.Match[str]) -> str:
        is_float = re.search(r"x[bt]?f\d", match.group(1))
        return f"dense<{'0.0' if is_float else '0'}>{match.group(1)}"

    for node in constants:
        node.head, node.tail = _DENSE.sub(zero, node.head), _DENSE.sub(zero, node.tail)


# The coarsest first.
EDITS = (
    Edit(_symbols, _delete),
    Edit(_unreachable_blocks, _drop_blocks),
    Edit(_inner_ops, _delete),
    Edit(_branches, _take_branches),
    Edit(lambda root: [op for op in _inner_ops(root) if op.regions], _hoist),
    Edit(_forwardable, _forward),
    Edit(_returned, _drop_results),
    Edit(_unused_arguments, _drop_arguments),
    Edit(lambda root: [op for op in root.walk() if _DENSE.search(op.head + op.tail)], _splat),
)
