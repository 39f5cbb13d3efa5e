"""Time each case of sweep_cases.py beside eager PyTorch, taking turns in one process."""

import argparse
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

import fusejit
from sweep_cases import FAMILIES

ROUNDS = 9
ROUND_S = 0.003


def median_seconds(calls: list[Callable[[], object]]) -> list[float]:
    def timed(call: Callable[[], object], count: int) -> float:
        call()
        begin = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - begin) / count

    counts = [max(1, round(ROUND_S / timed(call, 1))) for call in calls]
    rounds = [list(map(timed, calls, counts)) for _ in range(ROUNDS)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


@torch.no_grad()
def speed_up(model: torch.nn.Module, inputs: tuple[torch.Tensor, ...], threads: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.pt")
        torch.jit.trace(model.eval(), inputs, check_trace=False).save(path)
        module = fusejit.load(path, threads)
    tolerance = 3e-2 if inputs[0].element_size() == 2 else 2e-3
    torch.testing.assert_close(module(*inputs), model(*inputs), rtol=tolerance, atol=tolerance)
    # A call of the bare function spares eager PyTorch the cost of nn.Module.
    eager = getattr(model, "function", model.forward)
    ours, theirs = median_seconds([lambda: module(*inputs), lambda: eager(*inputs)])
    print(f"{ours * 1e6:10.1f} us {theirs * 1e6:10.1f} us {theirs / ours:7.2f}x", flush=True)
    return theirs / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="regular expression over 'family:name'")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    print(f"{'':48}{'fusejit':>13}{'eager':>14}")
    ratios = {}
    for family in FAMILIES:
        for name, model, inputs in family():
            if re.search(args.only, key := f"{family.__name__}:{name}"):
                print(f"{key:48}", end="")
                ratios[key] = speed_up(model, inputs, args.threads)
    losses = [f"{key} {ratio:.2f}x" for key, ratio in ratios.items() if ratio < 1]
    print(f"geomean {statistics.geometric_mean(ratios.values()):.2f}x over {len(ratios)} cases")
    print(f"{len(losses)} slower than eager:", ", ".join(losses))
    sys.exit(bool(losses))


if __name__ == "__main__":
    main()
