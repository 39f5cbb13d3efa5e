"""Packages from torch.export."""

import collections
import json
import zipfile

import pytest
import torch
from torch import nn
from torch.export import Dim

import fusejit
import harness
from workloads import Function

Pair = collections.namedtuple("Pair", ["first", "second"])
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test_export.Pair")


@pytest.fixture(params=[False, True], ids=["plain", "decomposed"])
def export(request, tmp_path):
    """export(model, *inputs, dynamic=None, **keywords) saves model.pt2, and loads it."""

    def export(model, *inputs, dynamic=None, **keywords):
        if not isinstance(model, nn.Module):
            model, dynamic = Function(model), dynamic and (dynamic,)
        program = torch.export.export(model.eval(), inputs, keywords, dynamic_shapes=dynamic)
        if request.param:
            program = program.run_decompositions()
        torch.export.save(program, tmp_path / "model.pt2", extra_files={"note": "hello"})
        return fusejit.load(tmp_path / "model.pt2", verify=True)

    return export


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(20, 16)
        self.norm = nn.LayerNorm(16)
        self.head = nn.Linear(16, 20)
        self.head.weight = self.embed.weight
        self.scale = torch.rand(4, 20).t()[:, 2]
        self.register_buffer("empty", torch.zeros(0), persistent=False)

    def forward(self, ids):
        with torch.no_grad():
            logits = self.head(self.norm(self.embed(ids))) * self.scale
        with torch.autocast("cpu", enabled=False):
            return logits.masked_fill(logits < 0, -torch.inf).flatten(0, 1).to(torch.float64)


def test_declared_dimensions_compile_once(export):
    model = Tied()
    module = export(model, torch.randint(20, (2, 5)), dynamic=[{0: Dim("b"), 1: Dim("n")}])
    for shape in [(2, 5), (3, 9), (1, 1), (4, 4)]:
        harness.assert_matches_eager(module, model, torch.randint(20, shape))
    assert module.stats()["compiles"] == 1
    assert module.extra_files == {"note": b"hello"}


class Structured(nn.Module):
    def forward(self, x, extra, scale, *, count, flag):
        y = x * scale + extra["bias"][0] + extra["pair"].second.sum()
        return {"y": y, "rest": Pair(x.shape[0] + count, [y.max(0).indices, None, 3])}


def test_structured_inputs_and_outputs(export):
    x = torch.randn(4, 3)
    extra = {"bias": [torch.randn(3)], "pair": Pair(torch.ones(1), torch.randn(2))}
    static = {"bias": [None], "pair": Pair(None, None)}
    dynamic = {"x": [Dim("rows"), None], "extra": static, "count": Dim.DYNAMIC}
    dynamic |= {"scale": None, "flag": None}
    module = export(Structured(), x, extra, 2.5, dynamic=dynamic, count=5, flag=True)
    assert list(module.inputs) == ["x", "extra", "scale", "count", "flag"]
    assert list(module.outputs) == ["y", "rest"]
    expected = Structured()(x[:3], extra, 2.5, count=7, flag=True)
    result = module(x[:3], dict(reversed(extra.items())), count=7)
    torch.testing.assert_close(result["y"], expected["y"])
    assert result["rest"][0] == 10
    assert result["rest"][1][1:] == [None, 3]
    with pytest.raises(fusejit.Error, match="'count' was exported as a keyword"):
        module(x, extra, 2.5, 5)
    with pytest.raises(fusejit.Error, match=r"input 'scale'.* is 3., but .* exported for 2.5"):
        module(x, extra, 3.0, count=5)
    with pytest.raises(fusejit.Error, match=r"input 'extra.bias.0'.* takes float32\[3\]"):
        module(x, extra | {"bias": [torch.randn(1)]}, count=5)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ((9, 3), (19,), "input 'inputs_0'.*dimension 0 is 9, but .* at most 8"),
        ((2, 3), (5,), "dimension 0 is 2, but .* at least 3"),
        ((4, 3), (8,), "input 'inputs_1'.*dimension 0 is 8, but .* exported for 9"),
        ((4, 2), (9,), r"takes float32\[s\d+, 3\], but got float32\[4, 2\]"),
    ],
)
def test_sizes_outside_what_was_exported(export, first, second, message):
    rows = Dim("rows", min=3, max=8)
    dynamic = ({0: rows}, {0: 2 * rows + 1})
    module = export(lambda a, b: a.sum() + b, torch.ones(4, 3), torch.ones(9), dynamic=dynamic)
    assert module(torch.ones(5, 3), torch.ones(11)).tolist() == [16] * 11
    with pytest.raises(fusejit.Error, match=message):
        module(torch.ones(first), torch.ones(second))


@pytest.mark.skipif(torch.__version__ < "2.16", reason="older releases cannot save it")
def test_a_comparison_of_sizes_as_a_result(export):
    free = ({0: Dim("a")}, {0: Dim("b")})
    inputs = torch.ones(3), torch.ones(4)
    module = export(lambda a, b: (a + 1, a.shape[0] > b.shape[0]), *inputs, dynamic=free)
    assert module(*inputs)[1] is False
    assert module(*reversed(inputs))[1] is True


def test_guards_reach_into_containers(export):
    def by_parity(pair, table):
        return [x + 1 if x.shape[0] % 2 == 0 else x - 1 for x in (pair.second, table[-1])]

    def inputs(second, item):
        return Pair(torch.ones(3), torch.ones(second)), {-1: torch.ones(item)}

    free = {0: Dim.AUTO}
    module = export(by_parity, *inputs(4, 6), dynamic=(Pair(None, free), {-1: free}))
    assert [x.tolist() for x in module(*inputs(6, 4))] == [[2] * 6, [2] * 4]
    for sizes, name in [((5, 4), r"\.second"), ((4, 5), r"\[-1\]")]:
        with pytest.raises(fusejit.Error, match=f"{name}.size.* is False"):
            module(*inputs(*sizes))


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_unpooling(export, dims):
    """Here, since PyTorch cannot trace it."""
    pool = getattr(nn, f"MaxPool{dims}d")(3, 2, return_indices=True)
    unpool = getattr(nn, f"MaxUnpool{dims}d")(3, 2)

    def keep_maxima(x):
        return unpool(*pool(x))

    x = torch.randn(2, 5, *[7] * dims)
    harness.assert_matches_eager(export(keep_maxima, x), keep_maxima, x)


def test_a_branch_that_export_took_is_guarded(export):
    def by_parity(x):
        return x + 1 if x.shape[0] % 2 == 0 else x - 1

    module = export(by_parity, torch.ones(4), dynamic=({0: Dim.AUTO},))
    harness.assert_matches_eager(module, by_parity, torch.ones(6))
    with pytest.raises(fusejit.Error, match="% 2"):
        module(torch.ones(5))


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total.add_(x)
        x.mul_(2)
        return self.total * 1


def test_buffers_and_inputs_are_written(export):
    module = export(Accumulator(), torch.ones(3))
    model = Accumulator()
    for _ in range(3):
        harness.assert_matches_eager(module, model, torch.randn(3))
    assert module.with_new_state()(torch.ones(3)).tolist() == [1, 1, 1]


def branch(x):
    return torch.cond(x.sum() > 0, lambda y: (y.sin(), y + 1), lambda y: (y.cos(), y * 2), (x,))


def loop(x):
    def step(trips, y):
        return trips + 1, y * 2 + x.abs()

    return torch.while_loop(lambda _, y: y.sum() < 100, step, (torch.tensor(0), x.abs()))


def scan(x):
    return torch._higher_order_ops.scan(lambda total, row: (total + row, total * row), x[0] * 0, x)


def select(x):
    kept = x[x > 0]
    return kept * kept.shape[0], x.nonzero()


@pytest.mark.parametrize("program", [branch, loop, scan, select])
def test_control_flow(export, program):
    module = export(program, torch.randn(4, 3))
    for x in (torch.rand(4, 3), -torch.rand(4, 3), torch.randn(4, 3)):
        harness.assert_matches_eager(module, program, x)


def test_errors_name_the_line_and_the_submodule(export):
    model = nn.Sequential(collections.OrderedDict(embed=nn.Embedding(20, 16)))
    module = export(model, torch.randint(20, (2, 5)))
    with pytest.raises(fusejit.Error, match=r"\.py:\d+: embed \(aten::embedding\).*out of range"):
        module(torch.full((2, 5), 20))


def rewrite(path, suffix, change):
    with zipfile.ZipFile(path) as archive:
        records = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in records.items():
            archive.writestr(name, change(data) if name.endswith(suffix) else data)


def without_nodes(data):
    program = json.loads(data)
    program["graph_module"]["graph"]["nodes"] = []
    return json.dumps(program)


def sized(*sizes):
    def change(data):
        program = json.loads(data)
        program["graph_module"]["graph"]["tensor_values"]["input"]["sizes"] = sizes
        return json.dumps(program)

    return change


def with_another_output(data):
    module = (program := json.loads(data))["graph_module"]
    module["graph"]["outputs"] *= 2
    module["signature"]["output_specs"] *= 2
    return json.dumps(program)


def test_a_size_that_is_a_long_product_of_sums_is_unknown(tmp_path):
    path, model, x = tmp_path / "model.pt2", nn.Linear(3, 3), torch.ones(3)
    torch.export.save(torch.export.export(model, (x,)), path)
    product = ", ".join(f"Add(Symbol('s{number}'), Integer(1))" for number in range(60))
    rewrite(path, "model.json", sized({"as_expr": {"expr_str": f"Mul({product})", "hint": None}}))
    harness.assert_matches_eager(fusejit.load(path), model, x)


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        ("model.json", lambda data: data[:-9], "models/model.json: the record is damaged"),
        ("model.json", without_nodes, "used before it is defined"),
        ("model.json", lambda data: data.replace(b'"major": 8', b'"major": 9'), "version 9"),
        ("model.json", sized({"as_int": 1e300}), "expected an integer of 64 bits"),
        ("model.json", sized({"as_int": -3}), "negative size -3"),
        ("model.json", sized(*[{"as_int": 1}] * 13), "13 dimensions"),
        ("model.json", with_another_output, "fewer outputs than the graph"),
        ("config.json", lambda data: data.replace(b": 3}", b": 2.5}"), "but got 2.5"),
        ("config.json", lambda data: data.replace(b": 1}", b": %d}" % 2**62), "does not fit"),
        ("weight_0", lambda data: data[:8], "weight.*does not fit its storage of 2 elements"),
    ],
)
def test_damaged_package(tmp_path, suffix, change, message):
    path = tmp_path / "model.pt2"
    torch.export.save(torch.export.export(nn.Linear(3, 3), (torch.ones(3),)), path)
    rewrite(path, suffix, change)
    with pytest.raises(fusejit.Error, match=message):
        fusejit.load(path)
