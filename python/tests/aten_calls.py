"""Replays single aten calls in fusejit, as text IR, and compares them with PyTorch."""

import functools
import json
import re

import numpy
import torch
from torch.utils import _pytree as pytree

import fusejit
from harness import ROOT
from op_harness import DTYPES

OPS_PAGE = (ROOT / "docs" / "ops.md").read_text()
PYTHON_FAMILIES = {"Scalar", "Math", "String", "Container", "List", "Dict"}
# PyTorch's numbers for the enumerations that graphs pass as ints.
CODES = {
    **dict(enumerate([torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64])),
    **{5: torch.float16, 6: torch.float32, 7: torch.float64, 11: torch.bool, 15: torch.bfloat16},
}
NUMBERS = {dtype: code for code, dtype in CODES.items()} | {
    torch.strided: 0,
    torch.contiguous_format: 0,
    torch.preserve_format: 1,
    torch.channels_last: 2,
    torch.channels_last_3d: 3,
}


def table_rows(heading):
    """The cells of the first table under a heading of docs/ops.md."""
    table = re.search(r"(^\|.*\n)+", OPS_PAGE.split(f"## {heading}\n")[1], re.MULTILINE)[0]
    return [row.strip("| ").split(" | ") for row in table.splitlines()[2:]]


def names_in(cell):
    return {name for name in re.findall(r"`([^`]+)`", cell) if "::" not in name}


# A unit test holds the table to the registry.
TENSOR_OPS = {"item"}.union(
    *(names_in(ops) for family, ops in table_rows("Supported ops") if family not in PYTHON_FAMILIES)
)


def functional_name(name):
    if name.startswith("__i") and name.endswith("__") and f"__{name[3:]}" in TENSOR_OPS:
        return f"__{name[3:]}"
    return name if name.endswith("__") else name.removesuffix("_")


def is_supported(op):
    writes_out = any(argument.is_out for argument in op._schema.arguments)
    return op.namespace == "aten" and functional_name(op._opname) in TENSOR_OPS and not writes_out


def is_representable(value):
    """Whether a leaf is dense, real and on the CPU, as everything in fusejit is."""
    if isinstance(value, torch.Tensor):
        return value.dtype in DTYPES and value.layout == torch.strided and value.is_cpu
    if isinstance(value, torch.dtype | torch.layout):
        return value in NUMBERS
    return not isinstance(value, complex)


def graph_of(op, args, kwargs, by_name):
    """Text IR that makes the call, and its inputs. `by_name` passes all as a .pt2 file does."""
    tensors, lines = [], []

    def operand(value):
        if isinstance(value, torch.Tensor):
            tensors.append(value)
            return f"%input{len(tensors)}"
        if isinstance(value, list | tuple):
            node = f"Any[] = prim::ListConstruct({', '.join(map(operand, value))})"
        elif value is None:
            node = "NoneType = prim::Constant()"
        elif isinstance(value, str | torch.device):
            node = f"str = prim::Constant[value={json.dumps(str(value))}]()"
        else:
            number = value if isinstance(value, int | float) else NUMBERS[value]
            kind = next(kind for kind in (bool, int, float) if isinstance(number, kind))
            node = f"{kind.__name__} = prim::Constant[value={kind(number)!r}]()"
        lines.append(f"  %v{len(lines)} : {node}\n")
        return f"%v{len(lines) - 1}"

    operands = ", ".join(map(operand, [*args, *kwargs.values()]))
    named = [argument.name for argument in op._schema.arguments[: len(args)]] if by_name else []
    keywords = json.dumps([*named, *kwargs])
    inputs = ", ".join(f"%input{i + 1} : Tensor" for i in range(len(tensors)))
    call = f"  %result : Any = {op._schema.name}[keywords={keywords}]({operands})\n"
    return f"graph({inputs}):\n{''.join(lines)}{call}  return (%result)\n", tensors


def copied(values):
    """With new storages, under the same strides and offsets."""

    def copy(x):
        storage = x.untyped_storage().clone()
        return x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())

    return pytree.tree_map_only(torch.Tensor, copy, values)


def specified_part(name, args, kwargs, result):
    """What is left of a result without what PyTorch leaves open."""
    if "empty" in name:
        return torch.zeros_like(result)
    if name == "resize":
        return result.shape, result.flatten()[: args[0].numel() * args[0].is_contiguous()]
    if "embedding_bag" in name:
        return result[0]
    # Among equal elements, any may come first.
    if name in ("kthvalue", "mode", "sort", "argsort") and not kwargs.get("stable"):
        dim = args[2 if name == "kthvalue" else 1 :][:1] or [kwargs.get("dim", -1)]
        values, places = (None, result) if name == "argsort" else result
        places = places.unsqueeze(*dim) if places.dim() < args[0].dim() else places
        is_permutation = places.sort(*dim).values if "sort" in name else None
        return values, args[0].gather(*dim, places), is_permutation
    return result


def assert_as_accurate(actual, expected, in_float64):
    """Sums may run in another order. Then the error must be of the size of PyTorch's own."""
    try:
        torch.testing.assert_close(actual, expected, equal_nan=True)
    except AssertionError:
        triples = zip(*map(pytree.tree_leaves, (actual, expected, in_float64())), strict=True)
        for ours, theirs, exact in triples:
            if not (isinstance(theirs, torch.Tensor) and theirs.is_floating_point()):
                torch.testing.assert_close(ours, theirs)
                continue
            errors = (theirs - exact).nan_to_num(0, 0, 0).abs()
            slack = max(1e-5, 4 * float(errors.max())) if errors.numel() else 0
            torch.testing.assert_close(ours, theirs, rtol=1.3e-6, atol=slack, equal_nan=True)


class Replayer:
    """Calls that differ only in their tensors share a module, so changing sizes are tested too."""

    def __init__(self, folder):
        self.path = folder / "call.ir"
        self.module_of = functools.lru_cache(maxsize=32)(self.load)

    def load(self, text):
        self.path.write_text(text)
        return fusejit.load(self.path, 1, verify=True)

    def run(self, op, args, kwargs, by_name):
        text, tensors = graph_of(op, args, kwargs, by_name)
        # Without a torch tensor among the inputs, results are NumPy arrays.
        return pytree.tree_map_only(numpy.ndarray, torch.from_numpy, self.module_of(text)(*tensors))

    def check(self, op, args, kwargs, by_name=False):
        name = functional_name(op._opname)

        def outcome(call, given, named):
            own = copied(given) if op._schema.is_mutable else given
            result = specified_part(name, given, named, call(own, named))
            reshapes = torch.Tag.inplace_view in op.tags
            return result, own[0] if op._schema.is_mutable and not reshapes else None

        def eager(given, named):
            return op(*given, **named)

        def widen(x):
            return x.double() if x.dtype == torch.float32 else x

        expected = outcome(eager, args, kwargs)
        assert_as_accurate(
            outcome(lambda given, named: self.run(op, given, named, by_name), args, kwargs),
            expected,
            lambda: outcome(eager, *pytree.tree_map_only(torch.Tensor, widen, (args, kwargs))),
        )
