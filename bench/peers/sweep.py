"""Time each case of sweep_cases.py from Python, C++ and C, taking turns with eager PyTorch."""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file

import fusejit
from sweep_cases import FAMILIES

ROUNDS = 9
ROUND_S = 0.003
INTERFACES = "python", "c++", "c"
# Gives the mean seconds of a number of calls.
Timer = Callable[[int], float]


def time_here(call: Callable[[], object], count: int) -> float:
    call()
    begin = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - begin) / count


def time_in(process: subprocess.Popen[str], interface: str, count: int) -> float:
    assert process.stdin
    assert process.stdout
    print(interface, count, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def median_seconds(timers: list[Timer]) -> list[float]:
    counts = [max(1, round(ROUND_S / timer(1))) for timer in timers]
    rounds = [[timer(n) for timer, n in zip(timers, counts, strict=True)] for _ in range(ROUNDS)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


@torch.no_grad()
def speed_ups(
    args: argparse.Namespace, model: torch.nn.Module, inputs: tuple[torch.Tensor, ...]
) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        path, tensors = Path(scratch, "model.pt"), Path(scratch, "inputs.safetensors")
        torch.jit.trace(model.eval(), inputs, check_trace=False).save(path)
        save_file({str(i): tensor.clone() for i, tensor in enumerate(inputs)}, tensors)
        module = fusejit.load(path, args.threads)
        tolerance = 3e-2 if inputs[0].element_size() == 2 else 2e-3
        torch.testing.assert_close(module(*inputs), model(*inputs), rtol=tolerance, atol=tolerance)
        # A call of the bare function spares eager PyTorch the cost of nn.Module.
        eager = getattr(model, "function", model.forward)
        command = [args.program, path, str(args.threads), tensors]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
            timers: list[Timer] = [
                partial(time_here, lambda: eager(*inputs)),
                partial(time_here, lambda: module(*inputs)),
                *(partial(time_in, process, interface) for interface in INTERFACES[1:]),
            ]
            theirs, *ours = median_seconds(timers)
    ratios = [theirs / seconds for seconds in ours]
    print(f"{theirs * 1e6:10.1f} us", *(f"{ratio:7.2f}x" for ratio in ratios), flush=True)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of fusejit-interfaces")
    parser.add_argument("--only", default="", help="regular expression over 'family:name'")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    print(f"{'':48}{'eager':>13}", *(f"{interface:>8}" for interface in INTERFACES))
    cases = {}
    for family in FAMILIES:
        for name, model, inputs in family():
            if re.search(args.only, key := f"{family.__name__}:{name}"):
                print(f"{key:48}", end="")
                cases[key] = speed_ups(args, model, inputs)
    for interface, ratios in zip(INTERFACES, zip(*cases.values(), strict=True), strict=True):
        losses = [f"{key} {x:.2f}x" for key, x in zip(cases, ratios, strict=True) if x < 1]
        print(f"{interface}: geomean {statistics.geometric_mean(ratios):.2f}x over {len(cases)}")
        print(f"  {len(losses)} slower than eager:", ", ".join(losses))
    sys.exit(min(map(min, cases.values())) < 1)


if __name__ == "__main__":
    main()
