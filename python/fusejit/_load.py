import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TypedDict, Unpack

from fusejit import _native
from fusejit._host_op import HostOp
from fusejit._pickling import Recipe


class Options(TypedDict, total=False):
    target: str | None
    verify: bool
    host_ops: Iterable[HostOp]
    dynamic: dict[str, Iterable[int] | dict[int, str]] | None
    strict: bool
    arena_limit: int | None
    cache_dir: str | os.PathLike[str] | None
    cache_limit: int | None


def load(
    path: str | os.PathLike[str] | bytes | bytearray | memoryview,
    threads: int | None = None,
    *,
    origin: str | os.PathLike[str] | None = None,
    weights: Mapping[str, object] | None = None,
    **options: Unpack[Options],
) -> _native.Module:
    """Loads an .onnx, .pt2, .pt or .ir file, or its bytes. Nothing is compiled until it is called.

    For bytes, `origin` is where the file would lie: ONNX's external data and text IR's .safetensors
    file are read from beside it. Text IR may instead be given its `weights` by name.
    """
    # A path may be spelled in bytes too. Unlike pathlib, os.path takes any bytes without raising.
    if isinstance(path, bytes) and b"\n" not in path and os.path.isfile(path):  # noqa: PTH113
        path = os.fsdecode(path)
    if isinstance(path, bytes | bytearray | memoryview):
        return _native.load(origin or "", bytes(path), dict(weights or {}), threads, **options)
    if origin is not None or weights is not None:
        raise _native.Error("origin and weights are for a model that is given as bytes")
    _detach(options)
    module = _native.load(path, None, {}, threads, **options)
    module._recipe = Recipe(module, path, {"threads": threads, **options})
    return module


def _detach(options: Options) -> None:
    """Copies what the caller may change or an iteration uses up, since pickling reads it later."""
    if isinstance(host_ops := options.get("host_ops"), Iterable):
        options["host_ops"] = tuple(host_ops)
    if isinstance(dynamic := options.get("dynamic"), dict):
        options["dynamic"] = {
            name: list(dims) if isinstance(dims, Iterator) else copy.copy(dims)
            for name, dims in dynamic.items()
        }
