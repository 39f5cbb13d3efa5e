"""A dimension is a constant until it changes between calls, and then a symbol."""

import pytest
import torch
from torch import nn, randn

from harness import assert_matches_eager


def compiles_after(module, program, calls):
    for inputs in calls:
        assert_matches_eager(module, program, *inputs)
    return module.stats()["compiles"]


def test_one_symbolic_plan_serves_every_batch_size(load):
    program = nn.Sequential(nn.Linear(20, 33), nn.GELU(), nn.LayerNorm(33), nn.Linear(33, 5))
    module = load(program, randn(4, 20))
    assert compiles_after(module, program, [[randn(4, 20)]] * 2) == 1
    assert compiles_after(module, program, [[randn(n, 20)] for n in (7, 2, 64, 4, 131)]) == 2
    assert compiles_after(module, program, [[randn(n, 20)] for n in (1, 0)]) <= 4


def test_reductions_over_a_symbol(load):
    def program(x):
        return x.softmax(-1), x.mean(0), x.reshape(x.size(0) * x.size(1)).amax(0)

    module = load(program, randn(3, 5))
    shapes = [(3, 5), (4, 17), (2, 16), (9, 100), (33, 2)]
    assert compiles_after(module, program, [[randn(shape)] for shape in shapes]) == 2


def test_sizes_that_were_equal_may_differ_or_broadcast(load):
    def program(x, y):
        return x * y + 1

    module = load(program, randn(3, 3), randn(3, 3))
    shapes = [((3, 3), (3, 3)), ((5, 5), (5, 5)), ((4, 6), (4, 6)), ((4, 6), (1, 6))]
    shapes += [((7, 1), (7, 9)), ((8, 2), (8, 2))]
    assert compiles_after(module, program, [[randn(a), randn(b)] for a, b in shapes]) <= 5


def test_dtypes_ranks_and_layouts_keep_their_plans(load):
    def program(x):
        return x * 2 + x

    module = load(program, randn(4, 6))
    calls = [[randn(4, 6)], [randn(6, 4).t()], [randn(4, 6).double()], [torch.arange(5)]]
    compiles_after(module, program, calls)
    settled = compiles_after(module, program, calls)
    assert compiles_after(module, program, calls) == settled <= len(calls) + 1


@pytest.mark.parametrize("step", [0, 1], ids=["views alone", "with arithmetic"])
def test_long_chains_of_reshapes_that_never_cancel(check, step):
    def program(x):
        for rows in (3, 5, 7, 2, 6, 10) * 6:
            x = x.reshape(rows, -1).t().reshape(2, -1, 3).permute(2, 1, 0).flip(1)
            x = x + step if step else x
        return x

    check(program, torch.randn(210, 4))
