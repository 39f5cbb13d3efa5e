"""A short run of the program generator, and checks that it would notice a fault."""

import math
import os
import re
import signal

import pytest
import torch

from generator import campaign
from generator.data import Data
from generator.program import Program
from generator.reference import Reference
from generator.shrink import shrink
from harness import run_python
from sweep_accuracy import MOST_ULP, sweep

X = torch.linspace(-3, 3, 50)


def test_generated_programs():
    report = run_python("-m", "generator", "--count", "300")
    # It takes thousands of seeds to give choose-layouts something to change.
    assert re.search("passes not reached: (none|choose-layouts)\n", report)


def fault_in(function, result):
    def run(mode=None):
        with mode or torch.no_grad():
            return function(X)

    return Reference(run).find_fault(result)


def test_exact_ops_must_give_pytorchs_bits():
    assert not fault_in(lambda x: x * 3 + 1, X * 3 + 1)
    assert fault_in(lambda x: x * 3 + 1, (X * 3 + 1).nextafter(torch.tensor(math.inf)))
    assert fault_in(lambda x: x * 0, torch.zeros(50))


def test_inexact_ops_may_differ_only_by_rounding():
    assert not fault_in(torch.exp, X.exp() * (1 + 2**-22))
    assert fault_in(torch.exp, X.exp() * (1 + 2**-17))


def test_a_step_is_excused_only_where_rounding_decides_it():
    def step(x):
        return x.exp() > X.exp()[7]

    flipped = [step(X) ^ (torch.arange(50) == place) for place in (7, 8)]
    assert [bool(fault_in(step, result)) for result in flipped] == [False, True]


def test_shrinking_keeps_just_what_fails():
    lines = ["v1 = x0 + 1", "if flag:", "    v1.add_(2)", "v2 = v1.tanh()", "v3 = v2 * v1"]
    calls = [{"x0": Data(torch.float32, (n, 9), "plain", "gaps"), "flag": True} for n in (5, 6)]

    def fails(program):
        tally = campaign.Tally()
        campaign.check(program, tally)
        is_wide = program.calls[0]["x0"].sizes[1] > 2
        return "aten::tanh" in tally.reached and is_wide

    small = shrink(Program(lines, ["v3"], calls), fails)
    assert small.lines == ["v2 = x0.tanh()"]
    assert [call["x0"] for call in small.calls] == [Data(torch.float32, (1, 3), "whole")]
    exec(str(small), scope := {})
    assert scope["program"].source() == small.source()


def test_a_crash_keeps_what_came_before_it():
    def work():
        yield "first"
        os.kill(os.getpid(), signal.SIGKILL)

    results = campaign.in_child(work)
    assert next(results) == "first"
    with pytest.raises(ChildProcessError, match="SIGKILL"):
        next(results)


def test_a_sample_of_the_accuracy_sweep():
    assert all(0.5 < error <= MOST_ULP for error, _ in sweep("sigmoid", stride=31).values())
