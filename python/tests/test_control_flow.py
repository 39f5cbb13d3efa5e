"""Branches and loops that only the running program decides, against eager PyTorch."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import Tensor, nn, randn

import fusejit
from harness import assert_matches_eager


def collatz(x: Tensor, n: int):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        x = x * 0.5 + n
        steps += 1
    return x, steps


def first_positive_row(x: Tensor, n: int):
    for i in range(x.size(0)):
        if i == n:
            continue
        if bool(x[i].sum() > 1):
            return x[i] * i
    return x[0] * 0


def swaps_and_nests(x: Tensor, n: int):
    a, b = x, x + 1
    for i in range(n):
        for j in range(i):
            if j > 3:
                break
            a, b = b, (a + b).tanh() * j
    return a, b


def collects(x: Tensor, n: int):
    rows = [x[0]]
    same = rows
    total = 0.0
    for i in range(n):
        same.append(rows[i // 2].sin() + i)
        total = total * 0.5 + float(rows[-1].amax())
    return torch.stack(rows, 1) * total, torch.cat(rows), len(rows)


def starts_as_none(x: Tensor, n: int):
    best: Tensor | None = None
    for i in range(n):
        if best is None:
            best = x.clone()
        else:
            best.add_(i)
    return x if best is None else best


def writes_what_looks_invariant(x: Tensor, n: int):
    y = x + 1
    total = x * 0
    for _ in range(n):
        fresh = x * 2
        fresh.add_(y * y)
        total = total + fresh
        y.mul_(0.5)
    return total


def has_an_invariant(x: Tensor, n: int):
    h = x
    for _ in range(n):
        h = (h + (x @ x.t())[:, :1]).tanh()
    return h


PROGRAMS = [
    collatz,
    first_positive_row,
    swaps_and_nests,
    collects,
    starts_as_none,
    writes_what_looks_invariant,
    has_an_invariant,
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_matches_eager_with_a_bounded_number_of_plans(load, program):
    module = load(program, script=True)
    for n in [3, 1, 27, 12, 2, 9]:
        assert_matches_eager(module, program, randn(5, 7), n, rtol=1e-4, atol=1e-4)
    compiles = module.stats()["compiles"]
    for n in range(30, 50):
        assert_matches_eager(module, program, randn(5, 7), n, rtol=1e-4, atol=1e-4)
    assert module.stats()["compiles"] <= compiles + 2


@pytest.mark.parametrize("program", PROGRAMS)
def test_threads_may_discover_the_regions_together(load, program):
    module, x = load(program, script=True), randn(5, 7)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: module(x, n), range(9, 21)))
    for n, result in enumerate(results, 9):
        torch.testing.assert_close(result, program(x, n), rtol=1e-4, atol=1e-4)


def test_a_loop_of_no_trips_computes_nothing(load):
    def program(x: Tensor, y: Tensor, n: int):
        h = x
        for _ in range(n):
            h = h + x @ y
        return h

    module = load(program, script=True)
    assert_matches_eager(module, program, randn(2, 3), randn(5, 5), 0)
    with pytest.raises(fusejit.Error, match="cannot multiply"):
        module(randn(2, 3), randn(5, 5), 1)


def test_code_around_a_shape_check_is_one_kernel(check):
    def program(x: Tensor, scales: list[int]):
        y = x.exp()
        if len(scales) != 3 or x.dim() != 2:
            raise ValueError("three scales and a matrix")
        for scale in scales:
            y = y * scale + 1
        return y

    assert check(program, randn(4, 9), [2, 3, 4], script=True).stats()["kernels"] == 1


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.ih, self.hh = nn.Linear(6, 10), nn.Linear(10, 10)

    def forward(self, steps: Tensor, h: Tensor):
        outputs = []
        for x in steps.unbind(0):
            h = (self.ih(x) + self.hh(h)).tanh()
            outputs.append(h)
        return torch.stack(outputs)


def test_a_recurrent_cell_projects_all_steps_at_once(load):
    model = Recurrent()
    module = load(model, script=True)
    inputs = randn(20, 3, 6), randn(3, 10)
    assert_matches_eager(module, model, *inputs)
    assert "Float(20, 3, 10) = fj::matmul" in module.explain(*inputs)
    assert_matches_eager(module, model, randn(21, 3, 6), inputs[1])
    compiles = module.stats()["compiles"]
    for length in range(22, 30):
        assert_matches_eager(module, model, randn(length, 3, 6), inputs[1])
    assert module.stats()["compiles"] == compiles


def test_integer_arithmetic_that_feeds_on_itself(load):
    def program(seed: int):
        value, steps = seed, 0
        for _ in range(200):
            value = (value * value + seed) % 1_000_003
        while seed != 1:
            seed = seed // 2 if seed % 2 == 0 else 3 * seed + 1
            steps += 1
        return value, steps

    module = load(program, script=True)
    assert [module(seed) for seed in range(1, 200)] == [program(seed) for seed in range(1, 200)]
    assert module.stats()["compiles"] < 60


def test_explain_finds_the_regions_and_changes_nothing(load):
    def program(x: Tensor):
        x.add_(1)
        return x.exp() if bool(x.sum() > 0) else x

    x = torch.ones(3)
    text = load(program, script=True).explain(x)
    assert "# at run time: " in text
    assert "fj::exp" in text
    assert x.tolist() == [1, 1, 1]


def test_a_list_that_is_rebuilt_longer_does_not_take_a_plan_for_each_length(load):
    def program(x: Tensor, n: int):
        beams = [([0], x)]
        for i in range(n):
            tokens, score = beams[-1]
            beams = beams[:1] + [(tokens + [int(score.argmax()) + i], score.flip(0) + 1)]  # noqa: RUF005
        return beams[-1]

    module = load(program, script=True)
    assert_matches_eager(module, program, randn(5), 200)
    assert module.stats()["compiles"] < 60


def test_a_list_input_does_not_take_a_plan_for_each_length(load):
    def program(rows: list[Tensor]):
        return torch.stack(rows).relu()

    module = load(program, script=True)
    compiles = []
    for length in range(1, 40):
        assert_matches_eager(module, program, [randn(3) for _ in range(length)])
        compiles.append(module.stats()["compiles"])
    assert compiles[-1] == compiles[20]


def after(earlier: torch.jit.Future[Tensor]):
    return torch.jit.wait(earlier) + 1


def test_a_long_chain_of_forks_that_wait_for_one_another(load):
    def program(x: Tensor, n: int):
        future = torch.jit.fork(torch.neg, x)
        for _ in range(n):
            future = torch.jit.fork(after, future)
        return torch.jit.wait(future)

    assert load(program, script=True, threads=2)(torch.zeros(1), 100_000).item() == 100_000
