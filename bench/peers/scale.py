"""Time loading and first running graphs of 10,000 and 100,000 nodes, with no kernel cache."""

import time

import numpy as np

import fusejit
from large_graphs import SHAPES
from long_files import FORMATS

SIZES = 10_000, 100_000


def seconds_for(model: str | bytes) -> float:
    data = model.encode() if isinstance(model, str) else model
    begin = time.perf_counter()
    fusejit.load(data, 1, cache_dir="")(np.ones((4, 4), np.float32))
    return time.perf_counter() - begin


def main() -> None:
    for name, build in (SHAPES | FORMATS).items():
        small, large = (seconds_for(build(size)) for size in SIZES)
        print(f"{name:12}{small:7.2f} s{large:7.2f} s{large / small:6.1f}x", flush=True)


if __name__ == "__main__":
    main()
