"""Writes the fuzzers' first inputs into a folder, from small models and the project's tests."""

import enum
import io
import json
import logging
import re
import sys
import warnings
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import safetensors.numpy
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

ROOT = Path(__file__).resolve().parent.parent


class Mode(enum.Enum):
    FAST = 1
    EXACT = 2


class Pair(NamedTuple):
    first: Tensor
    second: Tensor


class Restored(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = 2.5

    @torch.jit.export
    def __getstate__(self):
        return self.scale, self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[float, bool]):
        self.scale, self.training = state

    def forward(self, x):
        return torch.div(x, self.scale) + torch.full([3], 1) + torch.linspace(0, 1, 3)


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2, 3).t())
        self.sizes = [1, 2**40]
        self.table = {"a": (0.5, None, True)}
        self.mode = Mode.FAST
        self.device = torch.device("cpu")
        self.inner = Restored()

    def forward(self, x, limit: int | None = None, sizes: tuple[int, int] = (1, 2)):
        parts = []
        for step in range(x.size(0)):
            if limit is not None and step > limit:
                break
            parts.append(self.inner(x[step]))
        while bool(x.sum() > 0) and self.mode == Mode.FAST:
            x = x.to(self.device) - self.sizes[0]
        if isinstance(limit, int) and self.mode.name == "EXACT":
            raise ValueError(f"no {limit}")
        pair = Pair(torch.jit.wait(torch.jit.fork(torch.neg, x)), self.weight)
        numbers: list[float] = x[0].tolist()
        return {"parts": parts}, pair.second, sizes[:1], numbers, self.table["a"]


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2, 3))
        self.register_buffer("seen", torch.zeros(3))

    def forward(self, x, y):
        self.seen.add_(1)
        return torch.cat([x, y]).clamp(max=float("inf")) @ self.weight.t(), x.size(0) * 2


class Structured(nn.Module):
    def forward(self, pair, *, options):
        x = pair.first + options["shift"]
        return {"parts": list(x.split(2, 1)), "picked": x[:, pair.second].double()}


class Looping(nn.Module):
    def forward(self, x):
        x = torch.cond(x.sum() > 0, torch.sin, torch.cos, [x])
        (x,) = torch.while_loop(lambda x: x.sum() < 9, lambda x: (x + 1,), [x])
        x = torch._higher_order_ops.map(torch.neg, x)
        with torch.no_grad():
            return x.exp()


def records_of(save, model):
    save(model, file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def in_one_file(text, model):
    """Renames classes to those that the targets' fixed records name."""
    text = re.sub(rb"\.___torch_mangle_\d+", b"", text)
    return re.sub(rb"\b%s\b" % model.original_name.encode(), b"M", text)


def torchscript_seeds():
    x = torch.ones(2, 3)
    pickles = ["data.pkl", "constants.pkl", "traced_inputs.pkl", ".debug_pkl"]
    plain = torch.jit.trace(Plain().eval(), (x, x), check_trace=False)
    for model in torch.jit.script(Branching()), plain, torch.jit.freeze(plain):
        records = records_of(torch.jit.save, model)
        source = b"".join(data for name, data in records.items() if name.endswith(".py"))
        yield "Source", in_one_file(source, model)
        for name, data in records.items():
            for number, suffix in enumerate(pickles):
                if name.endswith(suffix):
                    yield "Pickle", bytes([number]) + in_one_file(data, model)
        yield "Text", str(model.inlined_graph).encode()
    rare = """
    with getattr(self, "0") as entered:
      setattr(self, "0", (x, n, entered)[0:2])
    return torch.logspace(0, 1, steps=n)"""
    for body in [rare, *raw_strings("unittests/Import/SourceTest.cpp")]:
        head = "class M(Module):\n  def forward(self: __torch__.M, x: Tensor, n: int, flag: bool):"
        yield "Source", (body if body.lstrip().startswith("class") else head + body).encode()


def export_seeds():
    x, rows = torch.ones(4, 3), torch.export.Dim("rows", max=64)
    torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="Pair")
    programs = [
        torch.export.export(Plain(), (x, x[1:].clone()), dynamic_shapes=[{0: rows + 1}, {0: rows}]),
        torch.export.export(Structured(), (Pair(x, torch.tensor([0])),), {"options": {"shift": 2}}),
        torch.export.export(Looping(), (x,)),
    ]

    def shorten(record):
        """Drops what the importer does not read, on which mutations would be wasted."""
        unread = "torch_fn from_node source_fn_stack requires_grad device opset_version verifiers"
        record = {key: value for key, value in record.items() if key not in unread.split()}
        if "stack_trace" in record:
            record["stack_trace"] = 'File "model.py", line 1'
        if "guards_code" in record:
            record["guards_code"] += ["not 2 <= max(1, 2.5, 3) // -1 < 9"]
        if record.get("range_constraints"):
            record["guards_code"] += ["L['x'].size()[0] != 7"]
        return record | {"path_name": "storage"} if "path_name" in record else record

    for program in [*programs, programs[0].run_decompositions()]:
        records = records_of(torch.export.save, program)
        names = [f"data/{kind}/model_{kind}_config.json" for kind in ("weights", "constants")]
        lines = [json.loads(records[n], object_hook=shorten) for n in [*names, "models/model.json"]]
        yield "Export", "\n".join(json.dumps(x, separators=",:") for x in lines).encode()


def onnx_seeds():
    def parse(text, opset):
        return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]>{text}')

    for path in sorted(ROOT.glob("python/tests/test_onnx_*.py")):
        for _, text in re.findall(r'("""|")(g \(.*?)\1', path.read_text(), re.DOTALL):
            try:
                model = parse(text, 18)
            except onnx.parser.ParseError:
                continue  # The test fills in a part of it.
            given = {value.name for value in model.graph.input}
            given |= {name for node in model.graph.node for name in node.output}
            for name in sorted(set(re.findall(r"\w+", text)) - given):
                if re.search(rf"[(,] ?{name}[,)]", text):
                    model.graph.initializer.append(numpy_helper.from_array(np.array([2]), name))
            yield "Onnx", model.SerializeToString()

    # The importer treats the ops that it names specially. Mutations rarely spell one.
    names = set(re.findall(r'"([A-Z]\w+)"', (ROOT / "lib/Import/Onnx/Ops.cpp").read_text()))
    attributes = 'axis = 1, to = 1, equation = "i", body = b (a, b) => (c) { c = Add(a, b) }'
    for number, op in enumerate(sorted(names)):
        nodes = f"c = Constant<value = float[1] {{2}}>()  y = {op}<{attributes}>(x, c)"
        model = parse(f"g (seq(float[2]) x) => (y) {{ {nodes} }}", (9, 21)[number % 2])
        yield "Onnx", model.SerializeToString()

    text = """g (float[n, 3] x) => (y) {
        a = Clip<min = 0.0>(x)  b = Upsample<scales = [1.0, 2.0]>(a)
        c, d = Split<split = [1, 2]>(b)  e = Cast<to = 1>(w)  y = Sum(c, d, e)
    }"""
    values = [helper.make_tensor("w", kind, [2], [1, 0]) for kind in (1, 6, 9, 11, 13, 22)]
    external = onnx.TensorProto(name="w", dims=[2], data_type=1, data_location=1)
    external.external_data.add(key="location", value="data")
    for weight in [*values, external]:
        (model := parse(text, 8)).graph.initializer.append(weight)
        yield "Onnx", model.SerializeToString()
    for positions in [1, 5], [[0, 1], [1, 2]]:
        indices = numpy_helper.from_array(np.array(positions))
        sparse = helper.make_sparse_tensor(values[0], indices, [2, 3])
        (model := parse(text, 13)).graph.sparse_initializer.append(sparse)
        yield "Onnx", model.SerializeToString()


def raw_strings(path):
    text = (ROOT / path).read_text()
    return [body for _, body in re.findall(r'R"(\w*)\((.*?)\)\1"', text, re.DOTALL)]


def text_seeds():
    graphs = raw_strings("unittests/IR/TextTest.cpp")
    graphs += raw_strings("unittests/Import/TextImportTest.cpp")
    for path in sorted(ROOT.glob("test/**/*.ir")):
        graphs += [re.sub(r"(?m)^ *#.*\n", "", x) for x in path.read_text().split("# -----\n")]
    yield from (("Text", graph.encode()) for graph in graphs if len(graph) < 2000)


def tensor_file_seeds():
    grid = np.arange(6).reshape(2, 3)
    arrays = [grid.astype(">f4"), np.asfortranarray(grid), grid > 2, np.float16(1), grid[:0]]
    for number, array in enumerate(arrays):
        np.lib.format.write_array(file := io.BytesIO(), np.asarray(array), (number % 3 + 1, 0))
        yield "TensorFile", file.getvalue()
    whole = safetensors.numpy.save({"a": grid, "b": grid > 2, "c": grid[:0]}, {"format": "np"})
    end = 8 + int.from_bytes(whole[:8], "little")
    yield "TensorFile", whole
    yield "TensorFile", whole[8:end] + b"\n" + whole[end:]


def main(folder):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for make in torchscript_seeds, export_seeds, onnx_seeds, text_seeds, tensor_file_seeds:
        for number, (target, data) in enumerate(make()):
            (folder / target).mkdir(parents=True, exist_ok=True)
            (folder / target / f"{make.__name__}-{number}").write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
