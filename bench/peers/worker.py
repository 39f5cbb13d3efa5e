"""One engine on one workload: check its result against float64, then time it on request.

Prints a JSON line when ready, then the seconds per call for every line read from standard input.
"""

import json
import os
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from accuracy import checked_error, perturb
from engines import ENGINES, PEERS, Job

BATCH_S = 0.03


def load_workloads(path: str) -> dict[str, Any]:
    workloads: dict[str, Any] = runpy.run_path(path, run_name="suite")["WORKLOADS"]
    return workloads


def mean_seconds(call: Callable[[], Any], calls: int) -> float:
    begin = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - begin) / calls


def serve(suite: str, name: str, engine: str, threads: int, scratch: Path) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # engines print progress; keep it out of the replies
    torch.manual_seed(0)
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    workload = load_workloads(suite)[name]
    module, inputs = workload.build()
    perturb(module)
    job = Job(module.eval(), inputs, workload.scripted, threads, scratch)
    start = ENGINES[engine](job)
    begin = time.perf_counter()
    call = start()
    call()
    first = time.perf_counter() - begin
    mean_seconds(call, 10)  # TorchScript optimises during its first calls
    for tensor, fresh in zip(inputs, workload.build()[1], strict=True):
        tensor.copy_(fresh)  # check on values that the engine was not exported with
    error = checked_error(call(), module, inputs, strict_layout=engine not in PEERS)
    print(json.dumps({"first_result_s": first, "error": error}), file=replies)
    calls = 0
    for _ in sys.stdin:
        calls = calls or max(1, round(BATCH_S / min(mean_seconds(call, 3) for _ in range(3))))
        mean_seconds(call, calls)  # refill the caches that the previous engine used
        print(mean_seconds(call, calls), file=replies)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]), Path(sys.argv[5]))
