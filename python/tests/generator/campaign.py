"""Checks seeds in child processes, so that a crash or a hang is a finding like others."""

import collections
import dataclasses
import multiprocessing
import random
import re
import signal

import torch

from aten_calls import functional_name, table_rows
from fusejit._native import _Testing
from generator import onnx_cases, recorded
from generator.program import InvalidProgramError
from generator.shrink import shrink
from generator.writer import Writer

# These take their ops in turn, so that a short run reaches them all.
ONNX_PERIOD, OP_DB_PERIOD, RARE_PERIOD = 20, 4, 8
PATIENCE_S = 120
FORKING = multiprocessing.get_context("fork")


class Tally(collections.Counter):
    """Counts of programs and calls, and the ops and passes in those that were compared."""

    def __init__(self):
        super().__init__()
        self.reached = set()

    def unreached_passes(self):
        # Loading runs this pass ahead of the hook. An archive's forks come from nothing else.
        lifted = {"lift-closures"} if "prim::fork" in self.reached else set()
        return sorted(_Testing.passes() - self.reached - lifted)

    def unreached_ops(self):
        derived = {f"aten::{functional_name(x[6:])}" for x in self.reached if x[:6] == "aten::"}
        return sorted(registered_ops() - self.reached - derived)


def registered_ops():
    """A unit test holds this table to the registry."""
    names = re.findall(r"`([^`]+)`", " ".join(ops for _, ops in table_rows("Supported ops")))
    return {name if "::" in name else f"aten::{name}" for name in names}


@dataclasses.dataclass
class Finding:
    seed: int
    fault: str
    program: object

    def __str__(self):
        fault = "\n".join(f"# {line}" for line in self.fault.splitlines())
        return f"# seed {self.seed}\n{fault}\n{self.program}"


@torch.no_grad()
def program_for(seed):
    rng = random.Random(seed)
    if seed % ONNX_PERIOD == 0:
        return onnx_cases.OnnxCase.draw(rng, seed // ONNX_PERIOD)
    writer = Writer(rng)
    if seed % OP_DB_PERIOD == 1:
        return writer.write(lambda: recorded.lines_for(writer, seed // OP_DB_PERIOD))
    if seed % RARE_PERIOD == 3:
        return writer.write(lambda: writer.simple_statement(seed // RARE_PERIOD))
    return writer.write()


def check(program, tally):
    try:
        fault = program.check(tally)
    except InvalidProgramError:
        tally["programs that TorchScript rejects"] += 1
        return None
    tally["programs with a finding" if fault else "programs clean"] += 1
    return fault


def in_child(work):
    """Yields what the generator `work()` yields. If the child dies, ChildProcessError follows."""
    receiver, sender = FORKING.Pipe(duplex=False)

    def serve():
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(PATIENCE_S)
        for item in work():
            signal.alarm(0)  # the parent may be busy
            sender.send(item)
            signal.alarm(PATIENCE_S)

    child = FORKING.Process(target=serve)
    child.start()
    sender.close()
    try:
        while True:
            yield receiver.recv()
    except EOFError:
        child.join()
    finally:
        child.kill()
        child.join()
    if child.exitcode > 0:
        raise RuntimeError("the generator itself failed")
    if child.exitcode < 0:
        raise ChildProcessError(f"crash by {signal.Signals(-child.exitcode).name}:")


def fault_in_child(program):
    try:
        return next(in_child(lambda: [check(program, Tally())]))
    except ChildProcessError as crash:
        return str(crash)


def shrunk(seed, fault, program):
    """A crash takes a child for each trial. Other faults are shrunk within one."""
    kind = fault.split(":")[0]

    def shrink_by(find_fault):
        def still_fails(candidate):
            return (find_fault(candidate) or "").split(":")[0] == kind

        small = shrink(program, still_fails)
        return Finding(seed, find_fault(small) or fault, small)

    try:
        return next(in_child(lambda: [shrink_by(lambda candidate: check(candidate, Tally()))]))
    except ChildProcessError:
        return shrink_by(fault_in_child)


def findings_in(seeds, tally, shrinks=True):
    """Yields a Finding for each seed that fails. The children inherit what is slow to load."""
    recorded.entries()
    onnx_cases.names_by_op()
    remaining = collections.deque(seeds)

    def work():
        for seed in remaining:
            own = Tally()
            yield check(program_for(seed), own), dict(own), own.reached

    def finding(seed, fault):
        try:
            program = next(in_child(lambda: [program_for(seed)]))
        except ChildProcessError:
            return Finding(seed, f"{fault} PyTorch did, while the program was written", "")
        # Each trial of a hang would take the whole patience.
        if shrinks and signal.SIGALRM.name not in fault:
            return shrunk(seed, fault, program)
        return Finding(seed, fault, program)

    while remaining:
        try:
            for fault, counts, reached in in_child(work):
                seed = remaining.popleft()
                tally.update(counts)
                tally.reached |= reached
                yield finding(seed, fault) if fault else None
        except ChildProcessError as crash:
            tally["programs with a finding"] += 1
            yield finding(remaining.popleft(), str(crash))
