"""The backend of torch.compile(model, backend="fusejit").

AOTAutograd makes the graph pure, and applies writes to inputs afterwards. Stretches of supported
ops then become regions, and PyTorch runs the rest.
"""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func  # type: ignore[attr-defined]
from torch.fx import Graph, GraphModule, Node

from fusejit._native import Error
from fusejit._torch_ir import is_item, is_supported
from fusejit._torch_region import Region


class _Partitioner:
    """A supported view belongs to no region. Each user repeats it, so it still aliases."""

    def __init__(self, source: GraphModule, packs: bool) -> None:
        self.source, self.packs, self.graph = source, packs, Graph()
        self.copies: dict[Node, Node] = {}
        self.views: set[Node] = set()
        self.pending: set[Node] = set()

    def partition(self) -> GraphModule:
        for node in self.source.graph.nodes:
            if node in self.pending or node in self.views or node in self.copies:
                continue
            if is_supported(node) and self.is_taken_apart(node):
                items = [user for user in node.users if is_item(user)]
                (self.views if node.target.is_view else self.pending).update([node, *items])
                continue
            writes = isinstance(node.target, torch._ops.OpOverload) and (
                node.target._schema.is_mutable
            )
            if writes or node.op == "output" or self.reads_pending(node):
                self.close_region()
            self.copies[node] = self.graph.node_copy(node, self.in_pytorch)
        return GraphModule(self.source, self.graph)

    @staticmethod
    def is_taken_apart(node: Node) -> bool:
        return isinstance(node.meta["val"], torch.Tensor) or all(map(is_item, node.users))

    def reads_pending(self, node: Node) -> bool:
        return any(
            source in self.pending or (source in self.views and self.reads_pending(source))
            for source in node.all_input_nodes
        )

    def escapes(self, node: Node) -> bool:
        return any(
            self.escapes(user) if user in self.views else user not in self.pending
            for user in node.users
        )

    def in_pytorch(self, node: Node) -> Node:
        if node not in self.copies:
            self.copies[node] = self.graph.node_copy(node, self.in_pytorch)
        return self.copies[node]

    def close_region(self) -> None:
        outputs = sorted(filter(self.escapes, self.pending))
        members, unvisited = set(self.pending), list(self.pending)
        while unvisited:
            views = self.views.intersection(unvisited.pop().all_input_nodes) - members
            members |= views
            unvisited += views
        self.pending = set()
        if not outputs:
            return
        inputs = sorted({source for node in members for source in node.all_input_nodes} - members)
        name = f"fusejit_{outputs[0].name}"
        self.source.add_submodule(name, Region(inputs, sorted(members), outputs, self.packs))
        results = self.graph.call_module(name, tuple(map(self.in_pytorch, inputs)))
        for index, node in enumerate(outputs):
            self.copies[node] = self.graph.call_function(operator.getitem, (results, index))


def _restore_attention(graph: Graph) -> None:
    """Tracing picks PyTorch's own kernel, whose second result only serves gradients."""
    aten = torch.ops.aten
    kernel = aten._scaled_dot_product_flash_attention_for_cpu.default
    for node in graph.find_nodes(op="call_function", target=kernel):
        used = [item for item in node.users if item.users]
        if len(used) != 1 or not is_item(used[0]) or used[0].args[1] != 0:
            continue
        names = [argument.name for argument in kernel._schema.arguments]
        arguments = dict(zip(names, node.args, strict=False)) | node.kwargs | {"enable_gqa": True}
        for item in list(node.users):
            item.replace_all_uses_with(node)
            graph.erase_node(item)
        node.target, node.args = aten.scaled_dot_product_attention.default, ()
        node.kwargs, node.meta["val"] = arguments, node.meta["val"][0]


def _for_inference(graph: GraphModule, _inputs: Sequence[Any], packs: bool) -> Any:
    _restore_attention(graph.graph)
    return make_boxed_func(_Partitioner(graph, packs).partition())


def _for_training(graph: GraphModule, _inputs: Sequence[Any]) -> Any:
    return make_boxed_func(graph)


def compile_graph(
    graph: GraphModule, inputs: Sequence[Any], options: Mapping[str, bool] | None = None
) -> Callable[..., Any]:
    options = dict(options or {})
    packs = options.pop("pack_parameters", False)
    if options:
        raise Error(f"unknown options {sorted(options)}; the only one is 'pack_parameters'")
    needs_gradients = torch.is_grad_enabled() and any(
        isinstance(value, torch.Tensor) and value.requires_grad for value in inputs
    )
    # fusejit promotes integers to float32, whatever the default dtype is.
    if needs_gradients or torch.get_default_dtype() != torch.float32:
        return graph.forward
    inference = functools.partial(_for_inference, packs=packs)
    # A graph may still turn gradients on by itself.
    return aot_autograd(fw_compiler=_for_training, inference_compiler=inference)(graph, inputs)
