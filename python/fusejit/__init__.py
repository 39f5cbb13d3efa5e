"""A JIT fusion compiler for CPU inference."""

from fusejit._host_op import HostOp
from fusejit._load import load
from fusejit._native import Cancelled, Error, Module, __version__, stages

__all__ = ["Cancelled", "Error", "HostOp", "Module", "__version__", "load", "stages"]
