"""Native ops: in every dtype, on threads, inside plans and between them, and with bad indices."""

import math

import pytest
import torch

import fusejit
from op_harness import DTYPES, Program, agree, cases, refuse, sample

# x and y are matrices of one shape, i holds columns of theirs, and r holds distinct rows.
NATIVE = cases("""
    x.sort(stable=True, dim=1) | x.sort(stable=True, dim=0, descending=True) | x.topk(2)
    x.topk(1, 0, False) | x.median(1) | x.nanmedian(0) | x.kthvalue(2)[0] | x.mode(1)[0]
    x.scatter_add(1, i, y) | x.scatter_reduce(1, i, y, 'amax') | x.scatter(1, i, 1)
    x.scatter_reduce(1, i, y, 'amin', include_self=False) | x.t().scatter_add(0, i.t(), y.t())
    x.scatter_add(0, r[:, None].expand(-1, x.size(1)), y) | x.index_add(0, r, y[:2])
    x.index_copy(0, r, y[:2]) | x.index_fill(1, i[0], 1) | x.index_put([r], y[0], True)
    x.masked_scatter(y > 0, y) | x.masked_select(y > 0) | x[y > 0] | x[:, y[0] > 0] | x.nonzero()
    torch.where(x > y) | z = x.clone(); z[y > 0] += y[y > 0]; z | x.repeat_interleave(r.sum(), 1)
    torch.unique(x, return_inverse=True, return_counts=True) | x.cummax(1) | x.cummin(0)
    torch.unique_consecutive(x > 0, return_counts=True) | x.repeat_interleave(i[0] % 3, 1)
    torch.searchsorted(y.sort(1)[0], x) | torch.isin(x, y) | F.one_hot(i[:2]) | x[y[0, 0] > 0]
""")
# Sums of 16-bit floats round at other points than PyTorch's, which also vary with the layout.
ACCUMULATES = ("scatter_add", "index_add", "index_put")


def inputs(dtype, rows=3, columns=5):
    return {
        "x": sample(dtype, rows, columns),
        "y": sample(dtype, columns, rows).t(),
        "i": torch.randint(columns, (rows, columns)),
        "r": torch.tensor([2, 0]),
    }


@pytest.mark.parametrize("text", NATIVE)
def test_dtypes(tmp_path, text):
    program = Program(text, inputs(torch.float32))
    module = program.load(tmp_path, "scripted")
    for dtype in DTYPES:
        given = inputs(dtype)
        if dtype.is_floating_point and any(name in text for name in ACCUMULATES):
            given |= {name: given[name].round() for name in "xy"}
        if dtype != torch.bool or not any(
            s in text for s in ("topk", "median", "kth", "sorted", "isin")
        ):
            program.assert_agrees(module, *given.values())


@pytest.mark.parametrize("text", NATIVE)
def test_large_inputs_on_threads(tmp_path, text):
    given = inputs(torch.float64, 90, 700)
    given["x"] = given["x"].round(decimals=1)  # makes ties
    program = Program(text, given)
    program.load(tmp_path, "scripted")
    program.assert_agrees(fusejit.load(tmp_path / "model.pt", 2), *program.inputs)


@pytest.mark.parametrize(
    "text",
    cases("""
        x.sort(stable=True) | x.sort(stable=True, descending=True) | x.topk(7)[0] | x.median(0)
        x.nanmedian(0) | x.nonzero() | x.cummax(0) | x.flip(0).cummin(0) | x.logcumsumexp(0)
        torch.unique(x, return_counts=True) | torch.isin(x, x) | torch.bucketize(x, x[3:5].neg())
        x[:2].scatter_reduce(0, torch.arange(x.numel()) % 2, x, 'amax') | x.flip(0).logcumsumexp(0)
    """),
)
@pytest.mark.parametrize("copies", [1, 20])
def test_special_values(tmp_path, text, copies):
    values = [-math.inf, 0.0, -0.0, 2.5, -1.0, 1e-45, math.inf, math.nan, -math.nan, 2.5]
    agree(tmp_path, text, x=torch.tensor(values * copies))


def test_known_sizes_leave_one_plan_for_all(tmp_path):
    text = "v, j = (x * 2).topk(x.size(1) // 2); y.scatter_add(1, j, v.exp()).sort(1)[0] + 1"
    program = Program(text, inputs(torch.float32))
    module = program.load(tmp_path, "scripted")
    for sizes in [(3, 5), (4, 18), (7, 9), (5, 100)]:
        program.assert_agrees(module, *inputs(torch.float32, *sizes).values())
    assert module.stats()["compiles"] == 2
    assert module.explain(*program.inputs).count("= prim::Native") == 3


def test_constants_are_folded(check):
    table = torch.randn(9)
    x = torch.randn(9)
    module = check(lambda x: x[table.argsort()] + table.nonzero().sum(), x, freeze=False)
    assert "prim::Native" not in module.explain(x)
    assert "at run time" not in module.explain(x)


@pytest.mark.parametrize(
    "text",
    cases("""
        x.scatter(1, i + 5, y) | x.scatter_add(1, i - 5, y) | x.index_add(0, r + 1, y[:2])
        x.index_put([r - 4], y[0]) | x.put(r + 15, y[0, :2]) | x.take(r - 16) | F.one_hot(r, 2)
        F.one_hot(r - 1) | x[y[:, 0] > -99, r[:1] + 3] | F.embedding_bag(i + 3, x)
        torch.bincount(r - 1) | torch.searchsorted(x, y, sorter=i + 5)
    """),
)
def test_indices_out_of_bounds(tmp_path, text):
    refuse(tmp_path, text, "out of (range|bounds)", **inputs(torch.float32))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x.topk(6)", "k is out of range"),
        ("x.kthvalue(0)", "k is out of range"),
        ("x[:0].median(0)", "is empty"),
        ("x[:2].scatter(1, i, y)", "cannot scatter"),
        ("x.scatter(1, i, y[:, :4])", "cannot scatter"),
        ("x.scatter(1, i, y.double())", "dtypes must match"),
        ("x.scatter_reduce(1, i, y, 'median')", "'median' is unknown"),
        ("x.masked_scatter(x > -99, y[0])", "too few elements"),
        ("x[y[:2] > 0]", "shape of the mask"),
        ("x.repeat_interleave(r - 1, 0)", "cannot be broadcast"),
        ("x[:2].repeat_interleave(r - 1, 0)", "none of them negative"),
        ("torch.repeat_interleave(r, output_size=3)", "output_size"),
        ("torch.embedding_bag(x, r, r)", "offsets must start at 0"),
    ],
)
def test_errors(tmp_path, text, message):
    refuse(tmp_path, text, message, **inputs(torch.float32))


@pytest.mark.parametrize(
    "text",
    cases("""
        z = x.t() * 2; z.stride(), z.is_contiguous(), z[1:].storage_offset()
        z = x.t() * 2; z.as_strided([2, 4], [5, 2], 1) | z = (x + 1)[1:]; z.as_strided([7], [1])
        z = x + 1; z.as_strided([3], [6]).zero_(); z | z = x + 1; z.diagonal(1).mul_(3); z
        z = x + 1; z.unfold(1, 2, 3).neg_(); z | z = x + 1; w = z.as_strided([4], [3]); z.add_(1); w
        z = x + 1; w = torch.as_strided_copy(z, [4], [3]); z.add_(1); w
        z = x + 1; w = torch.slice_copy(z, 0, 1); z.add_(1); w
        z = x[0] + 1; w = torch.meshgrid([z, z], indexing='xy')[1]; z.add_(1); w
        torch.as_strided_scatter(x + 1, y[0, :3], [3], [4], 2) | (x + 1).resize_(2, 4)
    """),
)
def test_strides_and_sharing(tmp_path, text):
    agree(tmp_path, text, **inputs(torch.float32))


def test_memory_outside_a_storage_is_refused(tmp_path):
    given = inputs(torch.float32)
    refuse(tmp_path, "(x + 1).as_strided([4, 4], [4, 1])", "out of bounds", **given)
    refuse(tmp_path, "x.as_strided([2], [1], 3)", "storage offset", **given)
    refuse(tmp_path, "x.as_strided([2], [1])", "has gaps", x=given["x"][:, ::2])
