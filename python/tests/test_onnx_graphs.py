"""Shape arithmetic, control flow, functions and PyTorch's exports."""

import os
import random

import numpy as np
import pytest
import torch
from onnx import helper

import fusejit
from onnx_harness import check, count_kernels, floats, is_one_plan, load, parse

SIZES = [(2, 3), (3, 4), (5, 7), (4, 9), (6, 6)]

# Each computes y from x of [n, m, 8].
SHAPE_ARITHMETIC = {
    "reshape": """
        s = Shape(x)  n = Gather(s, zero)  first = Unsqueeze(n, at0)  m = Slice(s, at1, at2)
        d = Slice(s, at2, at3)  half = Div(d, two)  target = Concat<axis = 0>(first, m, at2, half)
        r = Reshape(x, target)  y = Exp(r)""",
    "product": """
        s = Shape<end = 2>(x)  rows = ReduceProd(s)  target = Concat<axis = 0>(rows, minus)
        r = Reshape(x, target)  y = Exp(r)""",
    "expand": """
        s = Shape<end = 2>(x)  asked = Concat<axis = 0>(s, minus)  rank = Shape(asked)
        ones = ConstantOfShape<value = int64[1] {1}>(rank)  kept = Equal(asked, minus)
        target = Where(kept, ones, asked)  row = Slice(x, at0, at1, at1)  e = Expand(row, target)
        y = Add(e, x)""",
    "range": """
        s = Shape(x)  m = Gather(s, one)  r = Range(zero, m, one)  f = Cast<to = 1>(r)
        column = Unsqueeze(f, at1)  y = Mul(x, column)""",
    "floats": """
        s = Shape<start = 1, end = 2>(x)  f = Cast<to = 1>(s)  c = Constant<value_float = 0.5>()
        scaled = Mul(f, c)  whole = Floor(scaled)  end = Cast<to = 7>(whole)
        part = Slice(x, at0, end, at1)  y = Exp(part)""",
    "int32": """
        s = Shape(x)  narrow = Cast<to = 6>(s)  wide = Cast<to = 7>(narrow)  n, m, d = Split
        <num_outputs = 3>(wide)  target = Concat<axis = 0>(m, n, d)  r = Reshape(x, target)
        y = Exp(r)""",
    "branch": """
        size = Size(x)  any = Greater(size, zero)
        y = If(any) <then_branch = a () => (e) { e = Exp(x) },
                     else_branch = b () => (same) { same = Identity(x) }>""",
}
NUMBERS = {name: np.array(value) for value, name in enumerate(["zero", "one", "two"])}
NUMBERS |= {f"at{i}": np.array([i]) for i in range(4)} | {"minus": np.array([-1])}


@pytest.mark.parametrize("name", SHAPE_ARITHMETIC)
def test_shape_arithmetic_is_one_kernel_for_all_sizes(name, tmp_path):
    body = SHAPE_ARITHMETIC[name]
    model = parse(f"g (float[n, m, 8] x) => (y) {{ {body} }}", **NUMBERS)
    calls = [[floats(n, m, 8)] for n, m in SIZES]
    module = check(tmp_path, model, *calls)
    assert is_one_plan(module, calls[-1])
    assert count_kernels(module, calls[-1]) == 1
    assert module.stats()["compiles"] <= 2
    check(tmp_path, model, *calls[:2], [floats(1, 1, 8)])


def random_arithmetic(draw):
    """Lines that compute the int64 vector `r` from the shape `s`, partly in other dtypes."""
    lines, ints = [], ["s"]

    def emit(op, *inputs):
        lines.append(f"v{len(lines)} = {op}({', '.join(inputs)})")
        return f"v{len(lines) - 1}"

    def number(kind, values):
        return emit(f"Constant<value_{kind} = {draw.choice(values)}>")

    def operand():
        return draw.choice([*ints, number("int", [-7, -1, 2, 3, 2**40])])

    for _ in range(draw.randint(1, 5)):
        a, kind = draw.choice(ints), draw.randrange(6)
        if kind == 0:
            a = emit(draw.choice(["Add", "Sub", "Mul", "Min", "Max"]), a, operand())
        elif kind == 1:
            divisor = draw.choice(["s", number("int", [-3, 2, 5])])
            a = emit(draw.choice(["Div", "Mod", "Mod<fmod = 1>"]), a, divisor)
        elif kind == 2:
            a = emit("Where", emit(draw.choice(["Less", "Equal"]), a, operand()), operand(), a)
        elif kind == 3:
            a = emit("Cast<to = 7>", emit(f"Cast<to = {draw.choice([2, 3, 6, 9, 12])}>", a))
        elif kind == 4:
            a = draw.choice([emit("Gather", a, "order"), emit("CumSum", a, "zero"), emit("Neg", a)])
        else:
            a = emit("Cast<to = 1>", a)
            for op in draw.choices(["Mul", "Div", "Add", "Sub"], k=draw.randint(1, 2)):
                a = emit(op, a, number("float", [0.1, 0.5, 1.5, 3.0, 7.0, -2.0]))
            a = emit("Cast<to = 7>", emit(draw.choice(["Floor", "Ceil", "Round", "Identity"]), a))
        ints.append(a)
    return "\n".join([*lines, f"r = Identity({ints[-1]})"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("ONNX_SEEDS", 40))))
def test_symbolic_arithmetic_agrees_with_kernels(seed, tmp_path):
    """A result that decides a shape is worked out while planning, and an output by a kernel."""
    draw = random.Random(seed)
    model = parse(
        f"""g (float[n, m] x) => (computed, planned) {{
            s = Shape(x)  {random_arithmetic(draw)}
            computed = Mod(r, prime)  filled = ConstantOfShape(computed)  planned = Shape(filled)
        }}""",
        order=np.array([1, 0]),
        prime=np.array(251),
        **NUMBERS,
    )
    module = load(tmp_path, model)
    for _ in range(6):
        sizes = [draw.choice([1, 2, 3, 10, 21, 300, 2**24 + 1]) for _ in "nm"]
        np.testing.assert_equal(*module(np.broadcast_to(np.float32(0), sizes)))


def test_only_the_elements_that_decide_a_shape_are_read(tmp_path):
    model = parse("g (int64[40] x, int64[1] a, int64[1] b) => (y) { y = Slice(x, a, b) }")
    calls = [[np.arange(40) * i, np.array([i]), np.array([2 * i + 3])] for i in range(1, 12)]
    module = check(tmp_path, model, *calls)
    assert module.stats()["compiles"] <= 3
    check(tmp_path, model, *calls[:3], [np.arange(40), np.array([-5]), np.array([99])])


def test_a_shape_from_outside_does_not_split_a_loop_body(tmp_path):
    model = parse("""g (float[n, m] x, int64 trips) => (y) {
        outer = Shape(x)
        y = Loop(trips, "", x) <body = b (int64 i, bool c, v) => (bool same, next) {
            same = Identity(c)  e = Sin(v)  t = Transpose(e)  r = Reshape(t, outer)
            inner = Shape(x)  next = Expand(r, inner)
        }>
    }""")
    calls = [[floats(n, m), np.array(20)] for n, m in SIZES]
    explanation = check(tmp_path, model, *calls).explain(*calls[0])
    assert "(onnx::" not in explanation
    assert "(prim::Loop)" in explanation


def test_sizes_that_follow_from_data(tmp_path):
    model = parse(
        """g (float[n] x) => (y, r) {
            on = Greater(x, half)  found = NonZero(on)  picks = Squeeze(found, at0)
            y = Gather(x, picks)  most = ReduceMax<keepdims = 0>(x)  r = Range(half, most, half)
        }""",
        half=np.float32(0.5),
        **NUMBERS,
    )
    check(tmp_path, model, *[[floats(n) * 3] for n in (9, 4, 1, 30)], [np.zeros(2, np.float32)])


LOOP = """g (int64 trips, bool starts, float[3] x) => (last, all) {
    last, all = Loop(%s, x) <body = b (int64 i, bool c, float[3] v) =>
                                      (bool more, float[3] next, float[3] each) {
        f = Cast<to = 1>(i)  next = Add(v, f)  each = Mul(v, x)
        top = ReduceMax<keepdims = 0>(next)  limit = Constant<value_float = 100.0>()
        more = Less(top, limit)
    }>
}"""


@pytest.mark.parametrize("limits", ["trips, starts", 'trips, ""', '"", starts'])
def test_loop(limits, tmp_path):
    runs = [(3, True), (12, True), (40, True), (0, True), (5, False)]
    calls = [[np.array(trips), np.array(starts), floats(3)] for trips, starts in runs]
    check(tmp_path, parse(LOOP % limits), *calls)


def test_scan_along_other_axes_and_backwards(tmp_path):
    model = parse("""g (float[2] s, float[2, n] a, float[n, 2] b) => (last, all) {
        last, all = Scan(s, a, b) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
            scan_input_directions = [0, 1], scan_output_axes = [1], scan_output_directions = [1],
            body = f (float[2] v, float[2] p, float[2] q) => (float[2] next, float[2] each) {
                scaled = Mul(v, p)  sum = Add(scaled, q)  next = Tanh(sum)  each = Sub(next, s)
            }>
    }""")
    module = check(tmp_path, model, *[[floats(2), floats(2, n), floats(n, 2)] for n in (3, 20, 1)])
    assert module(floats(2), floats(2, 0), floats(0, 2))[1].shape == (2, 0)


def test_a_sequence_grows_in_a_loop_and_its_source_does_not(tmp_path):
    model = parse("""g (int64 trips, float[2] x) => (joined, count) {
        start = SequenceConstruct(x)
        grown = Loop(trips, "", start) <body = b (int64 i, bool c, seq(float[2]) s) =>
                                                 (bool same, seq(float[2]) longer) {
            same = Identity(c)  last = SequenceAt(s, i)  next = Sin(last)
            longer = SequenceInsert(s, next)
        }>
        joined = ConcatFromSequence<axis = 0, new_axis = 1>(grown)  count = SequenceLength(start)
    }""")
    check(tmp_path, model, *[[np.array(trips), floats(2)] for trips in (2, 30, 0)])


def test_a_branch_on_data_sees_outer_values_and_its_own_weights(tmp_path):
    model = parse("""g (bool which, float[3] x) => (y) {
        e = Exp(x)
        y = If(which) <then_branch = a () => (p) <float[3] w = {1, 2, 3}> { p = Mul(e, w) },
                       else_branch = b () => (q) <float w = {5}> { q = Add(x, w) }>
    }""")
    check(tmp_path, model, *[[np.array(which), floats(3)] for which in (True, False, True)])


FUNCTIONS = """g (float[4] x) => (float[4] a, float[4] b, float[4] c) {
    a = local.Leak<slope = 0.5>(x)  b = local.Leak(x)  c = local.Twice<slope = 3.0>(x, top)
}
<domain: "local", opset_import: ["" : 18]>
Leak <slope: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }
<domain: "local", opset_import: ["" : 18, "local" : 1]>
Twice <slope> (x, high, low) => (y) {
    once = local.Leak<slope: float = @slope>(x)  twice = local.Leak(once)
    y = Clip(twice, low, high)
}"""


def test_functions_pass_on_attributes_defaults_and_omitted_inputs(tmp_path):
    x = np.array([-4, -1, 0, 8], np.float32)
    results = load(tmp_path, parse(FUNCTIONS, top=np.float32(6)))(x)
    np.testing.assert_equal(results, ([-2, -0.5, 0, 8], [-1, -0.25, 0, 8], [-3, -0.75, 0, 6]))


def test_functions_are_told_apart_by_overload(tmp_path):
    model = parse("g (float[2] x) => (y) { y = local.F(x) }")
    for overload in ("Neg", "Abs", "Exp"):
        body = [helper.make_node(overload, ["x"], ["y"])]
        model.functions.append(
            helper.make_function(
                "local", "F", "x", "y", body, model.opset_import, overload=overload
            )
        )
    model.graph.node[0].overload = "Abs"
    np.testing.assert_equal(load(tmp_path, model)(np.array([-1, 2], np.float32)), [1, 2])


def test_unsupported_ops_are_listed_with_counts_unless_they_are_dead(tmp_path):
    model = parse("""g (float[2] x) => (y) {
        [first] a = Foo(x)  b = Foo(a)  y, z = com.microsoft.Bar<k = [1, 2]>(b)  dead = Baz(x)
    }""")
    with pytest.raises(fusejit.Error) as error:
        load(tmp_path, model)
    assert str(error.value).splitlines()[1:] == [
        "  com_microsoft::Bar at Bar node for 'y'",
        "  onnx::Foo at Foo node 'first' (2 uses)",
    ]


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.LayerNorm(64)
        self.project = torch.nn.Linear(64, 192)
        self.expand = torch.nn.Linear(64, 128)

    def forward(self, x):
        batch, length, _ = x.shape
        heads = self.project(self.norm(x)).view(batch, length, 3, 2, 32).permute(2, 0, 3, 1, 4)
        mixed = torch.nn.functional.scaled_dot_product_attention(heads[0], heads[1], heads[2])
        return torch.nn.functional.gelu(self.expand(x + mixed.transpose(1, 2).flatten(2)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("dynamo", "opset"), [(False, 14), (True, 18), (True, 23)])
def test_an_exported_block_fuses_like_its_trace(dynamo, opset, load, tmp_path):
    block, path = Block().eval(), tmp_path / "block.onnx"
    axes = {0: "batch", 1: "length"}
    dynamic = {"dynamic_shapes": [axes]} if dynamo else {"dynamic_axes": {"x": axes}}
    example = torch.randn(2, 9, 64)
    options = {"input_names": ["x"], "dynamo": dynamo, "opset_version": opset, "verbose": False}
    torch.onnx.export(block, (example,), path, **options, **dynamic)
    module, traced = fusejit.load(path, 1, verify=True), load(block, example, threads=1)
    for batch, length in [(2, 9), (3, 20), (4, 33)]:
        x = torch.randn(batch, length, 64)
        torch.testing.assert_close(module(x), block(x).detach())
        traced(x)
    assert is_one_plan(module, [x])
    assert module.stats()["compiles"] <= 2
    assert count_kernels(module, [x]) <= count_kernels(traced, [x])
    assert module.explain(x).count("panel=") == 2
