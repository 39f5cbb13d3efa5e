"""A JIT fusion compiler for CPU inference."""

from fusejit._native import Error, Module, __version__, load, stages

__all__ = ["Error", "Module", "__version__", "load", "stages"]
