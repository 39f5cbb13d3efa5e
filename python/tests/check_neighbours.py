"""Checks an installed copy beside numba's LLVM and torch. The arguments give the import order."""

import importlib
import sys

import numpy as np


def use_fusejit(fusejit):
    text = b"graph(%x : Tensor):\n  %y : Tensor = aten::tanh(%x)\n  return (%y)"
    x = np.linspace(-2, 2, 1 << 20, dtype=np.float32)  # enough for threads
    np.testing.assert_allclose(fusejit.load(text, cache_dir="")(x), np.tanh(x), atol=1e-6)


def use_numba(numba):
    assert numba.njit(parallel=True)(lambda x: (x * 2).sum())(np.ones(1000)) == 2000


def use_torch(torch):
    assert (torch.ones(256, 256) @ torch.ones(256, 256)).mean() == 256


for name in sys.argv[1:] * 2:
    globals()[f"use_{name}"](importlib.import_module(name))

torch = sys.modules["torch"]
x = torch.randn(100)
y = torch.compile(lambda x: x.sin() + 1, backend="fusejit")(x)
torch.testing.assert_close(y, x.sin() + 1)
