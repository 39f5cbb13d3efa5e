"""Checks an installed copy of the package, in an interpreter that need not have torch or pytest."""

import importlib.metadata
import sys
from pathlib import Path

import numpy as np

import fusejit

installed = {file.name for file in importlib.metadata.files("fusejit")}
assert {"py.typed", "_native.pyi"} <= installed, installed
assert fusejit.__version__ == importlib.metadata.version("fusejit")

cell = fusejit.load(Path(__file__).parents[2] / "examples/lstm_cell/lstm_cell.ir")
shapes = [(8, 128), (8, 256), (8, 256), (1024, 128), (1024, 256), (1024,)]
x, h, c, *weights = (np.zeros(shape, np.float32) for shape in shapes)
_, next_c = cell(x, h, c + 3, *weights)
np.testing.assert_allclose(next_c, 1.5, rtol=1e-5)  # zero weights half open the forget gate
assert "torch" not in sys.modules
