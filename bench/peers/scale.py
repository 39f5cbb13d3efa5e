"""Time loading and first running graphs of 10,000 and 100,000 nodes, with no kernel cache."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

import fusejit
from large_graphs import SHAPES

SIZES = 10_000, 100_000


def seconds_for(text: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.ir")
        path.write_text(text)
        begin = time.perf_counter()
        fusejit.load(path, 1)(np.ones((4, 4), np.float32))
        return time.perf_counter() - begin


def main() -> None:
    os.environ["FUSEJIT_CACHE_DIR"] = ""
    for name, build in SHAPES.items():
        small, large = (seconds_for(build(size)) for size in SIZES)
        print(f"{name:12}{small:7.2f} s{large:7.2f} s{large / small:6.1f}x", flush=True)


if __name__ == "__main__":
    main()
