"""Time engines side by side on the same workloads.

Shared machines drift by up to 2x within minutes, so the engines take turns in short rounds on the
same cores. Each has its own process, suspended between turns so that its threads disturb no other.
"""

import argparse
import json
import os
import random
import re
import select
import signal
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from engines import ENGINES, KERNELS_ONLY, PEERS
from worker import load_workloads

HERE = Path(__file__).parent
PATIENCE_S = 400
ROUNDS = 21
# Keep freed memory in the process, as a tuned server would: no engine pays for page faults.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
CACHE_VARIABLES = ("XDG_CACHE_HOME", "FUSEJIT_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
# ONNX Runtime has no such setting, so it keeps its AVX-512 kernels.
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "TORCHINDUCTOR_CPP_MARCH": "x86-64-v3",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "COMPARE_TARGET": "avx2",
}
Row = dict[str, Any]


class Worker:
    """A worker.py process, which runs only while it is asked for a reply."""

    def __init__(self, stack: ExitStack, cold: bool, cores: set[int], *arguments: object) -> None:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        self.log = Path(scratch, "log")
        self.process = subprocess.Popen(
            [sys.executable, "-u", str(HERE / "worker.py"), *map(str, arguments), scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(self.log.open("w")),
            bufsize=0,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
            env=os.environ | ALLOCATOR | dict.fromkeys(CACHE_VARIABLES if cold else (), scratch),
        )
        stack.enter_context(self.process)
        stack.callback(self.process.kill)

    def move_to(self, cores: list[int]) -> None:
        for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)

    def reply(self) -> Any:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], PATIENCE_S)[0]:
            self.process.kill()
            raise ChildProcessError(f"no answer in {PATIENCE_S} s")
        line = self.process.stdout.readline()
        if not line:
            self.process.wait()
            log = self.log.read_text().strip().splitlines()
            raise ChildProcessError(log[-1][:200] if log else "crashed")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def microseconds(self) -> float:
        assert self.process.stdin
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.write(b"\n")
        return float(self.reply()) * 1e6


def race(args: argparse.Namespace, name: str, tier: str) -> dict[str, Row]:
    """Time every engine on one workload."""
    results: dict[str, Row] = {}
    workers: dict[str, Worker] = {}
    cores = sorted(os.sched_getaffinity(0))
    engines = [engine for engine in args.engines if tier == "kernel" or engine not in KERNELS_ONLY]
    alone = args.cold or args.warm
    with ExitStack() as stack:

        def start(position: int, engine: str) -> Worker:
            first = 0 if alone else position * args.threads
            own = {cores[(first + offset) % len(cores)] for offset in range(args.threads)}
            return Worker(stack, args.cold, own, args.workloads, name, engine, args.threads)

        # Engines get ready side by side, unless the time that this takes is what is measured.
        started = map(start, range(len(engines)), engines)
        for engine, worker in zip(engines, started if alone else list(started), strict=True):
            try:
                results[engine] = worker.reply()
                worker.move_to(cores[: args.threads])
                workers[engine] = worker
            except ChildProcessError as error:
                results[engine] = {"failed": str(error)}
            if not alone:
                results[engine].pop("first_result_s", None)
        times: dict[str, list[float]] = {engine: [] for engine in workers}
        for _ in range(ROUNDS):
            for engine in random.sample(list(times), len(times)):
                try:
                    times[engine].append(workers[engine].microseconds())
                except ChildProcessError as error:
                    results[engine] = {"failed": str(error)}
                    del times[engine]
    for engine, samples in times.items():
        results[engine]["us"] = statistics.median(samples)
    return results


def outcome(row: Row) -> str:
    if "failed" in row:
        return str(row["failed"])
    first = f", first result in {row['first_result_s']:.3f} s" if "first_result_s" in row else ""
    return f"{row['us']:9.1f} us{first}"


def fastest_peers(rows: list[Row]) -> dict[str, float]:
    """The least time of any peer, by workload."""
    timed = [row for row in rows if row["engine"] in PEERS and "us" in row]
    return {row["workload"]: row["us"] for row in sorted(timed, key=lambda row: -row["us"])}


def report(rows: list[Row], least_mean: float, least_worst: float) -> bool:
    """Print fusejit's speed over the fastest peer, by tier, and say whether all is well."""
    best = fastest_peers(rows)
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        if row["engine"] not in PEERS:
            groups.setdefault((row["engine"], row["tier"]), []).append(row)
    failures = sum("failed" in row for row in rows)
    well = bool(rows) and not failures
    summaries = []
    for (engine, tier), group in groups.items():
        ratios = [
            best[row["workload"]] / row["us"]
            for row in group
            if "us" in row and row["workload"] in best
        ]
        mean, worst = (statistics.geometric_mean(ratios), min(ratios)) if ratios else (0, 0)
        well &= mean >= least_mean and worst >= least_worst
        summaries.append(f"{engine} {tier}: geomean {mean:.2f}x, worst {worst:.2f}x")
    print("; ".join([*summaries, f"{failures} of {len(rows)} runs failed"]))
    return well


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=HERE / "workloads.py")
    parser.add_argument("--only", default="", help="regular expression over 'tier:name'")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--out", type=Path, default=os.devnull, help="append rows as JSON lines")
    parser.add_argument(
        "--cold", action="store_true", help="time each first result, with empty caches"
    )
    parser.add_argument("--warm", action="store_true", help="the same, with the caches as they are")
    parser.add_argument("--avx2", action="store_true", help="limit the engines that can be to AVX2")
    parser.add_argument(
        "--require",
        nargs=2,
        type=float,
        default=(0, 0),
        metavar=("GEOMEAN", "WORST"),
        help="fail unless each tier has these speed-ups over the fastest peer",
    )
    args = parser.parse_args()
    if args.avx2:
        os.environ.update(AVX2)
    rows = []
    for name, workload in load_workloads(str(args.workloads)).items():
        if not re.search(args.only, f"{workload.tier}:{name}"):
            continue
        for engine, result in race(args, name, workload.tier).items():
            row = {
                "workload": name,
                "tier": workload.tier,
                "engine": engine,
                "threads": args.threads,
            } | result
            rows.append(row)
            print(f"{name:28}{engine:16}{outcome(row)}", flush=True)
            with args.out.open("a") as out:
                print(json.dumps(row), file=out)
    sys.exit(not report(rows, *args.require))


if __name__ == "__main__":
    main()
