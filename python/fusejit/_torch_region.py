"""Runs a stretch of a torch.compile graph in fusejit."""

import logging
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

import fusejit
from fusejit._torch_ir import write_graph

_log = logging.getLogger("fusejit")
_TORCH_RESULTS = torch.empty(0)
# Replaced each time a storage is found written, so that every region that watches it can tell.
_epochs: weakref.WeakKeyDictionary[torch.UntypedStorage, object] = weakref.WeakKeyDictionary()


def _is_unwritten(tensor: torch.Tensor) -> bool:
    return bool(torch._C._is_cow_tensor(tensor))  # type: ignore[attr-defined]


def _can_watch(value: object) -> bool:
    """Memory that NumPy, a file or another process shares can change unseen."""
    if type(value) is not torch.nn.Parameter:
        return False
    storage = value.untyped_storage()
    return storage.resizable() and not storage.is_shared()


def _watch(tensor: torch.Tensor) -> None:
    """Marks the storage as copy-on-write. With no other owner, a write just clears the mark.

    A tensor's version counter would miss writes through `.data`.
    """
    if not _is_unwritten(tensor) or tensor.untyped_storage() not in _epochs:
        torch._lazy_clone(tensor.detach())
        _epochs[tensor.untyped_storage()] = object()


def _identity(tensor: torch.Tensor) -> object:
    """Equal for two tensors only if they hold the same watched values."""
    epoch = _epochs.get(tensor.untyped_storage()) if _is_unwritten(tensor) else None
    return epoch, tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset()


def _dimension_order(traced: torch.Tensor) -> list[int] | None:
    """From outermost to innermost, or None for the row-major order of fusejit's results."""
    strides: list[Any] = [
        s.node.hint if isinstance(s, torch.SymInt) else s for s in traced.stride()
    ]
    if None in strides:
        return None
    order = sorted(range(traced.dim()), key=lambda dim: -strides[dim])
    return None if order == sorted(order) else order


class Region(torch.nn.Module):
    """With `packs`, parameters are constants until one of them changes, and inputs from then on."""

    def __init__(
        self, inputs: Sequence[Node], nodes: Sequence[Node], outputs: Sequence[Node], packs: bool
    ) -> None:
        super().__init__()
        self.parts, self.packs = (inputs, nodes, outputs), packs
        self.orders = [_dimension_order(node.meta["val"]) for node in outputs]
        # The module and the identities of its constants by position, which threads swap as one.
        self.loaded: tuple[fusejit.Module, dict[int, object]] | None = None
        graph = Graph()
        copies = {node: graph.placeholder(node.name) for node in inputs}
        for node in nodes:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.output([copies[node] for node in outputs])
        self.in_pytorch = GraphModule({}, graph)

    def load(self, constants: dict[int, torch.Tensor]) -> tuple[fusejit.Module, dict[int, object]]:
        # Lending the parameters themselves would count as a write.
        weights = {f"in{position}": tensor.clone() for position, tensor in constants.items()}
        text = write_graph(*self.parts, weights=constants)
        module = fusejit.load(text, torch.get_num_threads(), weights=weights)
        for tensor in constants.values():
            _watch(tensor)
        return module, {position: _identity(tensor) for position, tensor in constants.items()}

    def run(self, inputs: Sequence[Any]) -> Any:
        loaded = self.loaded or self.load(
            {i: x for i, x in enumerate(inputs) if self.packs and _can_watch(x)}
        )
        if any(_identity(inputs[position]) != known for position, known in loaded[1].items()):
            loaded = self.load({})
        module, constants = self.loaded = loaded
        return module(_TORCH_RESULTS, *(x for i, x in enumerate(inputs) if i not in constants))

    def forward(self, *inputs: Any) -> Any:
        try:
            results = self.run(inputs)
        except fusejit.Error as error:
            # The region is pure, so PyTorch can start over, and give its own result or error.
            _log.info("leaving a call to PyTorch: %s", error)
            return self.in_pytorch(*inputs)
        # Later views, and the caller, rely on the strides that PyTorch would have given.
        return [
            torch.empty_permuted(x.shape, order, dtype=x.dtype).copy_(x) if order else x
            for x, order in zip(
                results if isinstance(results, tuple) else [results], self.orders, strict=True
            )
        ]
