"""Writes nodes of a functional ATen graph as text IR, and asks fusejit which of them it takes."""

import functools
import operator
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch.fx import Node

import fusejit

_SCALAR_TYPES: dict[type, str] = {
    **dict.fromkeys((bool, torch.SymBool), "bool"),
    **dict.fromkeys((int, torch.SymInt), "int"),
    **dict.fromkeys((float, torch.SymFloat), "float"),
}
# In the order of their numbers.
_MEMORY_FORMATS = (
    torch.contiguous_format,
    torch.preserve_format,
    torch.channels_last,
    torch.channels_last_3d,
)


class UnwritableError(Exception):
    """Text IR has no form for a value."""


def is_item(node: Node) -> bool:
    return node.target is operator.getitem


def _type_of(value: object) -> str:
    if isinstance(value, torch.Tensor):
        if value.device.type == "cpu" and value.layout == torch.strided:
            return "Tensor"
    elif type(value) in _SCALAR_TYPES:
        return _SCALAR_TYPES[type(value)]
    raise UnwritableError(type(value))


def _constant(value: Any) -> str:
    if value is None:
        return "NoneType = prim::Constant()"
    if isinstance(value, torch.memory_format):
        value = _MEMORY_FORMATS.index(value)
    if isinstance(value, torch.dtype | torch.layout):
        graph = torch._C.Graph()  # which knows their numbers, and must outlive its constant
        value = graph.insertConstant(value).toIValue()  # type: ignore[attr-defined]
    if value == torch.device("cpu"):
        return 'Device = prim::Constant[value="cpu"]()'
    if isinstance(value, str) and (value.isidentifier() or not value):
        return f'str = prim::Constant[value="{value}"]()'
    if not isinstance(value, int | float):
        raise UnwritableError(type(value))
    number = int(value) if isinstance(value, bool) else value
    return f"{_type_of(value)} = prim::Constant[value={number!r}]()"


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[Node, str] = {}
        self.items: dict[Node, list[str]] = {}

    def define(self, definition: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} : {definition}")
        return name

    def argument(self, value: Any, declared: str) -> str:
        if isinstance(value, Node):
            return self.names[value]
        if not isinstance(value, list | tuple):
            return self.define(_constant(value))
        kinds = {"Optional[Tensor]": "Tensor?", "Tensor": "Tensor", "int": "int"}
        kinds |= {"float": "float", "bool": "bool"}
        kind = next((kinds[key] for key in kinds if f"List[{key}]" in declared), None)
        if kind is None:
            raise UnwritableError(declared)
        items = ", ".join(self.argument(item, kind) for item in value)
        return self.define(f"{kind}[] = prim::ListConstruct({items})")

    def add(self, node: Any) -> None:
        if is_item(node):
            self.names[node] = self.items[node.args[0]][node.args[1]]
            return
        schema = node.target._schema
        given = dict(zip((a.name for a in schema.arguments), node.args, strict=False)) | node.kwargs
        inputs = [
            self.argument(given.get(argument.name, argument.default_value), str(argument.type))
            for argument in schema.arguments
        ]
        call, value = f"{schema.name}({', '.join(inputs)})", node.meta.get("val")
        if not isinstance(value, list | tuple):
            self.names[node] = self.define(f"{_type_of(value)} = {call}")
            return
        if len(schema.returns) == 1:
            call = f"prim::ListUnpack({self.define(f'Tensor[] = {call}')})"
        self.items[node] = [f"%v{len(self.lines)}.{index}" for index in range(len(value))]
        results = zip(self.items[node], value, strict=True)
        self.lines.append(
            ", ".join(f"{name} : {_type_of(v)}" for name, v in results) + f" = {call}"
        )


def write_graph(
    inputs: Sequence[Node],
    nodes: Sequence[Node],
    outputs: Sequence[Node],
    weights: Collection[int] = (),
) -> bytes:
    """The inputs at the positions `weights` become constants, named "in0" and so on.

    A first input is added, for a torch tensor that makes the results torch tensors too.
    """
    writer, parameters = _Writer(), ["%torch : Tensor"]
    for position, node in enumerate(inputs):
        writer.names[node] = f"%in{position}"
        declaration = f"%in{position} : {_type_of(node.meta.get('val'))}"
        if position in weights:
            writer.lines.append(f"{declaration} = prim::Constant[value=<Tensor>]()")
        else:
            parameters.append(declaration)
    for node in nodes:
        writer.add(node)
    results = [name for node in outputs for name in writer.items.get(node) or [writer.names[node]]]
    lines = [f"graph({', '.join(parameters)}):", *writer.lines, f"return ({', '.join(results)})"]
    return "\n  ".join(lines).encode()


def _example(value: Any) -> Any:
    """A hashable stand-in for a traced value. Reading a hint adds no guard."""
    if isinstance(value, torch.Tensor):
        return value.dtype, tuple(map(_example, value.shape))
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        if value.node.hint is None:
            raise UnwritableError("a size that depends on data")
        return value.node.hint
    return value


@functools.lru_cache(maxsize=4096)
def _accepts(text: bytes, examples: tuple[Any, ...]) -> bool:
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        inputs = [torch.zeros(e[1], dtype=e[0]) if isinstance(e, tuple) else e for e in examples]
        try:
            fusejit.load(text, 1).explain(torch.empty(0), *inputs, after="specialize")
        except fusejit.Error:
            return False
    return True


def is_supported(node: Node) -> bool:
    """Whether fusejit takes this op with these arguments."""
    target, value = node.target, node.meta.get("val")
    if not isinstance(target, torch._ops.OpOverload) or target._schema.is_mutable:
        return False
    results = value if isinstance(value, list | tuple) else [value]
    if not results or not all(isinstance(result, torch.Tensor) for result in results):
        return False
    # These address a tensor's whole storage, and fusejit is lent only the tensor.
    if "as_strided" in str(target):
        return False
    inputs = node.all_input_nodes
    try:
        text = write_graph(inputs, [node], [node])
        return _accepts(text, tuple(_example(source.meta["val"]) for source in inputs))
    except UnwritableError:
        return False
