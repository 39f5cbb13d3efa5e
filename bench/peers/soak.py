"""Resident memory over many loads of distinct graphs, and the CPU time of an idle process."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

import fusejit

CYCLES = 1000
IDLE_S = 3


def graph(number: int) -> str:
    return f"""graph(%x : Tensor):
      %scale : float = prim::Constant[value={number}.5]()
      %last : int = prim::Constant[value=-1]()
      %scaled = aten::mul(%x, %scale)
      %scores = aten::linear(%scaled, %x)
      %y = aten::softmax(%scores, %last)
      return (%y)"""


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FUSEJIT_CACHE_DIR"] = scratch
        path = Path(scratch, "model.ir")
        for cycle in range(1, CYCLES + 1):
            path.write_text(graph(cycle))
            module = fusejit.load(path)
            module(np.ones((200 + cycle % 50, 64), "float32"))
            if cycle % (CYCLES // 5) == 0:
                print(f"after {cycle:4} cycles: {resident_megabytes():.1f} MB")
        begin = time.process_time()
        time.sleep(IDLE_S)
        print(f"idle: {100 * (time.process_time() - begin) / IDLE_S:.3f}% of a core")


if __name__ == "__main__":
    main()
