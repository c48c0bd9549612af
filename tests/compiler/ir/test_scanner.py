"""The scanner against generated IR whose answer is known, and against a real parser."""

import subprocess
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from iree.compiler import ir as mlir

from benchmarks.big_model import model, pipeline
from compiler import checks
from compiler.backends.flags import AROUND_EVERY_PASS, FOR_CHECKS
from compiler.config import CheckSettings
from compiler.dumps.stream import DumpStream
from compiler.ir.aliases import expand_aliases
from compiler.ir.located import located_ops
from compiler.ir.locations import flat_name, trail
from compiler.ir.scanner import Ir
from compiler.ir.types import shape
from tests.helpers import BIN, CORPUS, corpus_case

DECOYS = [
    "loc(",
    " loc(",
    ")",
    "({",
    "}",
    "tensor<0x4xf32>",
    " : ",
    "->",
    "// ",
    "\\22",
    "^bb0",
    "#l",
]
strings = st.lists(st.sampled_from([*DECOYS, "a", "b"]), max_size=4).map(
    lambda p: f'"{"".join(p)}"'
)
locations = st.recursive(
    st.one_of(strings, st.just("unknown"), strings.map(lambda name: f"{name}:1:2")),
    lambda inner: st.one_of(
        st.tuples(strings, inner).map(lambda pair: "{}({})".format(*pair)),
        st.tuples(inner, inner).map(lambda pair: "callsite({} at {})".format(*pair)),
        st.tuples(inner, inner).map(lambda pair: "fused<{{a = loc({0})}}>[{0}, {1}]".format(*pair)),
    ),
    max_leaves=4,
)
types = st.one_of(
    st.sampled_from(["f32", "(i1) -> tensor<0xi1>", "tuple<tensor<0xf32>, i1>", "tensor<*xf32>"]),
    st.builds(
        lambda kind, dims, extra: f"{kind}<{''.join(f'{d}x' for d in dims)}f32{extra}>",
        st.sampled_from(["tensor", "memref"]),
        st.lists(st.sampled_from(["0", "10", "?", "100"]), max_size=3),
        st.sampled_from(["", ", affine_map<(d0) -> (d0)>", ", tensor<0xi8>", ', ">"']),
    ),
)
attributes = st.one_of(
    strings, types, st.sampled_from(["affine_set<(d0) : (d0 >= 0)>", "#d.wrapped<{\n  a = 1\n}>"])
)
ops = st.recursive(
    st.tuples(st.lists(types, max_size=2), attributes, locations, st.none()),
    lambda inner: st.tuples(
        st.lists(types, max_size=2),
        attributes,
        locations,
        st.tuples(st.lists(types, max_size=2), st.lists(inner, max_size=3)),
    ),
    max_leaves=8,
)


def print_op(op, expected):
    results, attribute, location, region = op
    arguments, children = region or ([], [])
    expected.append(([*results, *arguments], location))
    text = f'{"%0:2 = " if results else ""}"d.op"(%a) <{{p = {attribute}}}>'
    if region:
        listed = ", ".join(f"%b: {type_} loc({location})" for type_ in arguments)
        label = f"^bb0({listed}):  // pred: ^bb1\n" if arguments else ""
        text += f" ({{\n{label}{''.join(print_op(child, expected) for child in children)}}})"
    return (
        f"{text} {{q = {attribute}}} : (tensor<0xi1>) -> ({', '.join(results)}) loc({location})\n"
    )


@given(ops)
def test_it_finds_every_value_and_location_whatever_the_strings_hold(op):
    expected = []
    scanned = Ir(print_op(op, expected)).ops
    assert [(each.value_types(), each.location) for each in scanned] == expected


@given(st.lists(st.sampled_from([*DECOYS, '"d.op"(', "%0 = ", "\n", '"', "{", "<", "#l = "])))
def test_it_survives_any_text(pieces):
    text = "".join(pieces)
    for check in checks.select(list(checks.CHECKS), {}):
        assert check.count_in(text) >= 0
    assert all(isinstance(trail(op.location or ""), list) for op in Ir(text).ops)


@given(st.lists(st.integers(1, 40), max_size=30))
def test_a_stream_gives_the_same_dumps_however_it_is_cut(sizes):
    header = b"// -----// IR Dump After CSE (cse) //----- //\n"
    data = b"a warning\n" + header + b'"a"()\n\n' + b"an error\n" + header + b'"b"()\n\n'
    dumps, said = [], []
    stream = DumpStream(dumps.append, said.append)
    for size in [*sizes, len(data)]:
        stream.feed(data[:size])
        data = data[size:]
    stream.close()
    assert [dump.text for dump in dumps] == ['"a"()', '"b"()']
    assert b"".join(said) == b"a warning\nan error\n"


def parsed_values(text):
    """Each op's name, location and shapes, by MLIR's own parser."""

    def dimensions(type_):
        if not isinstance(type_, mlir.ShapedType) or not type_.has_rank:
            return None
        return ["?" if size < 0 else str(size) for size in type_.shape]

    def visit(op):
        blocks = [block for region in op.regions for block in region.blocks]
        values = [*op.results, *(value for block in blocks for value in block.arguments)]
        yield op.name, op.location, [dimensions(value.type) for value in values]
        for block in blocks:
            for child in block.operations:
                yield from visit(child.operation)

    with mlir.Context() as context:
        context.allow_unregistered_dialects = True
        # In a dialect that nobody has, no verifier objects to a function taken from its module.
        renamed = text
        for op in reversed(Ir(text).ops):
            at = text.index('"', op.start) + 1
            renamed = f"{renamed[:at]}x_{renamed[at:]}"
        module = mlir.Module.parse(renamed)
        top = module.body.operations[0].operation
        return [(name[2:], str(location), shapes) for name, location, shapes in visit(top)]


def real_dumps(tool, file, *args):
    done = subprocess.run([tool, file, *args, *FOR_CHECKS, *AROUND_EVERY_PASS], capture_output=True)
    dumps = []
    DumpStream(dumps.append, lambda _: None).feed(done.stderr)
    return list(dict.fromkeys(dump.text for dump in dumps))


def assert_agreement(dumps):
    assert dumps
    for text in dumps:
        found = [
            (op.name, f"loc({op.location})", [shape(type_) for type_ in op.value_types()])
            for op in Ir(text).ops
        ]
        assert found == parsed_values(text)


@pytest.mark.parametrize("name", [f.name for f in (CORPUS / "invariants").iterdir()])
def test_it_agrees_with_a_real_parser_on_the_corpus(name):
    old = name in ("zero-tosa-infer-shapes", "dup-algebraic-simplification")
    assert_agreement(real_dumps("mlir-opt-19" if old else "mlir-opt-22", *corpus_case(name)))


def test_it_agrees_with_a_real_parser_on_a_production_pipeline():
    file, _ = corpus_case("zero-canonicalize-divui")
    assert_agreement(real_dumps(BIN / "iree-opt", file, "--iree-flow-transformation-pipeline"))


@pytest.mark.parametrize(
    ("type_", "expected"),
    [
        ("vector<[4]x0xf32>", ["4", "0"]),
        ("vector<f32>", []),
        ("!VPUIP.DistributedBuffer<1x0x16xf16, #NHWC, @CMX_NN, {mode = 1}>", ["1", "0", "16"]),
        ("!d.mask<0xFF>", None),
        ("!llvm.array<0 x i8>", None),
    ],
)
def test_shapes(type_, expected):
    assert shape(type_) == expected


def test_aliases_are_resolved():
    text = """!T = tensor<0xf32>
#a = loc("scale")
%0 = "d.a"() : () -> !T loc(#b)
%1 = "d.b"() : () -> i1 loc(fused["scale", "#a"])
#b = loc(fused[#a, "#a"])"""
    assert [check.count_in(expand_aliases(text)) for check in checks.select(None, {})] == [1, 1]


@pytest.mark.parametrize(
    ("location", "name"),
    [
        ('fused<{type = "Conv"}>["c1", "tile_0"]', "c1?t_Conv/tile_0"),
        ('fused[fused["a", "b"], fused["x", "y"], "c"]', "a?b/c"),
        ('callsite(fused<{type = "Add"}>["inner"] at "outer")', "outer?t_Add/inner"),
        ('fused["f.py":1:2, "a"]', "?a"),
    ],
)
def test_flat_names(location, name):
    assert flat_name(location) == name


def test_a_project_changes_how_duplicates_are_counted():
    text = (
        '"d.a"() : () -> () loc(fused["a", "b"])\n"d.b"() : () -> () loc(fused<{n = 1}>["a", "b"])'
    )

    def count(**settings):
        [check] = checks.select(
            ["duplicate-location"], {"duplicate-location": CheckSettings(**settings)}
        )
        return check.count_in(text)

    assert (count(), count(compare="names"), count(compare="names", also_exempt=("*.b",))) == (
        0,
        1,
        0,
    )


@given(ops)
def test_the_short_way_to_locations_agrees_with_the_scanner(op):
    text = print_op(op, [])
    found = located_ops(text)
    assert found is None or sorted(found) == sorted((op.name, op.location) for op in Ir(text).ops)


def test_a_large_module_is_counted_as_its_scan_counts_it():
    source = "\n".join(model(8, 4, "middle", 0)).encode()
    command = ["mlir-opt-22", "-p", pipeline(), *FOR_CHECKS]
    ir = Ir(subprocess.check_output(command, input=source).decode().strip())

    assert located_ops(ir.text)
    for check in checks.select(None, {}):
        scanned = [key for op in ir.ops if not check.is_exempt(op.name) for key in check.keys(op)]
        assert check.tally(ir) == Counter(scanned) != Counter()
