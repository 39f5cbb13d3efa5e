"""MiniLM over requests of random shapes: compiles, total time and resident memory.

Each engine has a process of its own without PyTorch, and they take turns on blocks of requests.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

BLOCK = 25
MOST_ITEMS, MOST_TOKENS = 8, 256
Shape = tuple[int, int]
engine: dict[str, Any] = {}  # in a worker: its model, and the function that calls it


def export(folder: Path) -> None:
    import torch

    from workloads import minilm

    model, _ = minilm(1)
    example = (torch.randint(30_000, (2, 9)),)
    with torch.no_grad():
        torch.jit.trace(model.eval(), example, check_trace=False).save(folder / "model.pt")
        shapes = [{0: "batch", 1: "tokens"}]
        torch.onnx.export(
            model, example, folder / "model.onnx", dynamic_shapes=shapes, verbose=False
        )


def start(name: str, folder: Path, threads: int) -> None:
    if name == "onnxruntime":
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        session = ort.InferenceSession(folder / "model.onnx", options)
        engine["call"] = lambda ids: session.run(None, {"x": ids})
    else:
        import fusejit

        engine["call"] = engine["module"] = fusejit.load(folder / f"model.{name}", threads)


def seconds_for(call: Callable[[Any], object], shape: Shape) -> float:
    ids = np.random.default_rng(0).integers(30_000, size=shape)
    begin = time.perf_counter()
    call(ids)
    return time.perf_counter() - begin


def serve(shapes: list[Shape]) -> tuple[float, float, object]:
    """The seconds that the requests take, then the resident megabytes and the compiles so far."""
    seconds = sum(seconds_for(engine["call"], shape) for shape in shapes)
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    compiles = engine["module"].stats()["compiles"] if "module" in engine else "-"
    time.sleep(0.1)  # lets spinning threads rest before the next engine's turn
    return seconds, pages * os.sysconf("SC_PAGESIZE") / 1e6, compiles


def beside_specialised(shapes: list[Shape], folder: Path, threads: int) -> float:
    """The time of the one symbolic plan over that of a plan for each shape."""
    import fusejit

    totals = np.zeros(2)
    for shape in shapes:
        calls = engine["call"], fusejit.load(folder / "model.pt", threads)
        totals += np.median([[seconds_for(call, shape) for call in calls] for _ in range(7)], 0)
    return float(totals[0] / totals[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    sizes = np.random.default_rng(0).integers(
        1, (MOST_ITEMS + 1, MOST_TOKENS + 1), (args.requests, 2)
    )
    shapes = [(int(items), int(tokens)) for items, tokens in sizes]
    shapes[min(BLOCK, len(shapes)) - 1] = MOST_ITEMS, MOST_TOKENS

    def process() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with process() as exporter:
            exporter.submit(export, folder).result()
        workers = {name: process() for name in ("pt", "onnx", "onnxruntime")}
        turns: dict[str, list[tuple[float, float, object]]] = {name: [] for name in workers}
        for name, worker in workers.items():
            worker.submit(start, name, folder, args.threads).result()
        for first in range(0, len(shapes), BLOCK):
            for name, worker in workers.items():
                turns[name].append(worker.submit(serve, shapes[first : first + BLOCK]).result())
        for name, rows in turns.items():
            seconds, megabytes, compiles = zip(*rows, strict=True)
            print(
                f"{name:12}{sum(seconds):7.1f} s, {compiles[-1]} compiles, {megabytes[0]:.0f} MB "
                f"after the largest shape, {megabytes[-1]:.0f} MB at the end"
            )
        for name in ("pt", "onnx"):
            ratio = workers[name].submit(beside_specialised, shapes[:20], folder, args.threads)
            print(f"{name:12}{ratio.result():.3f} of the time of plans for each shape")


if __name__ == "__main__":
    main()
