"""A pickle holds the model's files, which are read again only when it is made.

Keeping their bytes would double a module's memory. A digest of what loading read goes with them,
so files that have changed since can never pass for the model.
"""

import contextlib
import copyreg
import os
import tempfile
import weakref
from pathlib import Path
from typing import Any

import fusejit
from fusejit._native import Error, Module

# Files beyond these are found again by name, so that many modules cannot use up the descriptors.
_MOST_HELD = 64
_held: set[int] = set()


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _release(descriptor: int) -> None:
    _held.discard(descriptor)
    os.close(descriptor)


class _File:
    """A file as it was at loading. While it is held open, it outlives its removal or renaming."""

    def __init__(self, path: Path) -> None:
        self.path = self.reachable = path
        self.stamp = None
        with contextlib.suppress(OSError):  # which only matters if it is pickled
            self.stamp = _stamp(path.stat())
            if len(_held) < _MOST_HELD:
                descriptor = os.open(path, os.O_RDONLY)
                _held.add(descriptor)
                weakref.finalize(self, _release, descriptor)
                self.reachable = Path(f"/proc/self/fd/{descriptor}")

    def read(self) -> bytes:
        try:
            with self.reachable.open("rb") as file:
                contents = file.read()
                unchanged = _stamp(os.fstat(file.fileno())) == self.stamp
        except OSError as error:
            raise Error(f"{self.path}: cannot pickle the module: {error.strerror}") from error
        if not unchanged:
            raise Error(f"{self.path}: cannot pickle the module: the file changed after loading")
        return contents


class Recipe:
    """What it takes to load a module again."""

    def __init__(
        self, module: Module, path: str | os.PathLike[str], options: dict[str, Any]
    ) -> None:
        path = Path(path).absolute()
        companions, self.digest = module._provenance()
        self.files = {
            str(name): _File(path.parent / name) for name in (Path(path.name), *companions)
        }
        self.options = options


def _reduce(module: Module) -> tuple[Any, ...]:
    if not hasattr(module, "_recipe"):
        raise Error("a module that was loaded from bytes does not keep them; pickle those instead")
    recipe = module._recipe
    files = {name: file.read() for name, file in recipe.files.items()}
    return _restore, (files, recipe.digest, recipe.options, getattr(module, "_method", None))


def _restore(
    files: dict[str, bytes], digest: int, options: dict[str, Any], method: str | None
) -> Module:
    main = next(iter(files))
    with tempfile.TemporaryDirectory(prefix="fusejit-") as folder:
        for name, contents in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(contents)
        module = fusejit.load(Path(folder, main), **options)
    if module._recipe.digest != digest:
        raise Error(f"{main}: the model's files changed between loading and pickling")
    return module if method is None else module.method(method)


copyreg.pickle(Module, _reduce)
