"""Checks an installed copy of the package, in an interpreter that need not have torch or pytest."""

import importlib.metadata
import sys
from pathlib import Path

import numpy as np

import fusejit

installed = {file.name for file in importlib.metadata.files("fusejit")}
assert {"py.typed", "_native.pyi"} <= installed, installed
assert fusejit.__version__ == importlib.metadata.version("fusejit")
assert "fusejit" in importlib.metadata.entry_points(group="torch_dynamo_backends").names

cell = fusejit.load(Path(__file__).parents[2] / "examples/lstm_cell/lstm_cell.ir")
shapes = [(8, 128), (8, 256), (8, 256), (1024, 128), (1024, 256), (1024,)]
x, h, c, *weights = (np.zeros(shape, np.float32) for shape in shapes)
_, next_c = cell(x, h, c + 3, *weights)
np.testing.assert_allclose(next_c, 1.5, rtol=1e-5)  # zero weights half open the forget gate
assert "torch" not in sys.modules

mapped = Path("/proc/self/maps").read_text().split()
assert not any("libLLVM" in path for path in mapped)
if "manylinux" in importlib.metadata.distribution("fusejit").read_text("WHEEL"):
    bundled = ("libtbb.", "libtbb-", "libsleef", "libzip", "libdeflate", "libfmt")
    assert all("fusejit.libs" in path for path in mapped if Path(path).name.startswith(bundled))
