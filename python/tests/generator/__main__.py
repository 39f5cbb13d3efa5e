"""Compares generated programs with PyTorch, and prints each failure as a small script."""

import argparse
import sys
import time

import torch

from generator.campaign import Tally, findings_in, registered_ops


def main():
    parser = argparse.ArgumentParser(prog="generator", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100_000, help="how many seeds to take")
    parser.add_argument("--seeds", type=int, nargs="+", help="take just these")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument("--findings", type=int, default=20, help="stop after this many")
    parser.add_argument("--no-shrink", action="store_true", help="print programs as they are")
    options = parser.parse_args()

    torch.set_num_threads(1)
    tally, start, found, done = Tally(), time.monotonic(), 0, 0
    seeds = options.seeds or range(options.first, options.first + options.count)
    for done, finding in enumerate(findings_in(seeds, tally, not options.no_shrink), 1):
        seconds = time.monotonic() - start
        if finding:
            found += 1
            print(finding, flush=True)
        if done % 1000 == 0:
            print(f"# {done} seeds in {seconds:.0f} s, {found} findings", flush=True)
        if found >= options.findings or seconds > options.minutes * 60:
            break
    print(f"# {done} seeds from {seeds[0]} in {time.monotonic() - start:.0f} s")
    for what, count in sorted(tally.items()):
        print(f"# {what}: {count}")
    print(f"# passes not reached: {' '.join(tally.unreached_passes()) or 'none'}")
    ops = tally.unreached_ops()
    print(f"# ops not reached, {len(ops)} of {len(registered_ops())}: {' '.join(ops) or 'none'}")
    return int(found > 0)


sys.exit(main())
