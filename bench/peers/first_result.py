"""Time a first result with a warm kernel cache, in fresh processes that take turns.

One sample says little: on a virtual machine, memory that the host has taken back costs far more to
touch than the work that is measured here.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROUNDS = 15
RUNS = [("onnxruntime", "onnx"), ("fusejit", "pt"), ("fusejit", "onnx"), ("fusejit", "pt2")]


def export(name: str, folder: Path) -> None:
    from engines import Job
    from workloads import WORKLOADS

    model, inputs = WORKLOADS[name].build()
    job = Job(model.eval(), inputs, WORKLOADS[name].scripted, 1, folder)
    for write in (job.pt_file, job.onnx_file, job.pt2_file):
        write()
    np.savez(folder / "inputs.npz", *job.arrays())


def first_result(engine: str, path: Path) -> float:
    inputs = list(np.load(path.with_name("inputs.npz")).values())
    library = __import__(engine)
    begin = time.perf_counter()
    if engine == "fusejit":
        library.load(path, 1)(*inputs)
    else:
        options = library.SessionOptions()
        options.intra_op_num_threads = 1
        session = library.InferenceSession(path, options)
        session.run(None, {s.name: x for s, x in zip(session.get_inputs(), inputs, strict=True)})
    return time.perf_counter() - begin


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", default="minilm/128")
    parser.add_argument("--once", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.once:
        print(first_result(args.once[0], Path(args.once[1])) * 1e3)
        return
    with tempfile.TemporaryDirectory() as scratch:
        export(args.workload, Path(scratch))
        commands = [
            [sys.executable, __file__, "--once", e, f"{scratch}/model.{f}"] for e, f in RUNS
        ]
        # The first round fills the kernel cache.
        _, *rounds = [
            [float(subprocess.check_output(command)) for command in commands]
            for _ in range(ROUNDS + 1)
        ]
    for (engine, suffix), times in zip(RUNS, zip(*rounds, strict=True), strict=True):
        median = statistics.median(times)
        print(f"{engine:12}{suffix:5}{median:6.1f} ms, from {min(times):.1f} to {max(times):.1f}")


if __name__ == "__main__":
    main()
