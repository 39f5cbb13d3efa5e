"""Small programs of the kinds that fusing compilers get wrong, scripted and compared with eager."""

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, arange, randn, tensor

NAN, INF = float("nan"), float("inf")
CASES = []
torch.manual_seed(0)


def case(*inputs):
    def register(function):
        CASES.append(pytest.param(function, inputs, id=function.__name__))
        return function

    return register


# Arithmetic


@case(tensor([NAN, -2.0, 0.5, INF] * 5), tensor([3.0, NAN, 1.0, -INF] * 5))
def core_nan_survives_min_max(x: Tensor, y: Tensor):
    return torch.maximum(x, y), torch.minimum(x, y), x.relu(), x.clamp(min=0.0), x.amax(0)


@case(tensor([7, -7, 7, -7]), tensor([3, 3, -3, -3]))
def core_integer_division_signs(x: Tensor, y: Tensor):
    return x % y, x.fmod(y), x.div(y, rounding_mode="floor"), x.div(y, rounding_mode="trunc"), x / y


@case(arange(40), arange(40) - 33)
def core_integer_division_by_zero_raises(x: Tensor, y: Tensor):
    return (x + 1) % y


@case(arange(19), arange(19) + 1)
def core_idle_lanes_do_not_divide_by_zero(x: Tensor, y: Tensor):
    return (x * 5) % y


@case(tensor([200, 100, 9], dtype=torch.uint8))
def core_narrow_integers_wrap_before_widening(x: Tensor):
    return (x + x).to(torch.int32), (-x).float()


@case(randn(5), tensor(2.0, dtype=torch.float64), arange(5))
def core_zero_dim_tensors_do_not_widen(x: Tensor, scalar: Tensor, n: Tensor):
    return x * scalar, n * scalar, n + 0.5, n * x


@case(arange(1, 30) / 9)
def core_casts_keep_their_rounding(x: Tensor):
    return x.half().float() - x, x.to(torch.bfloat16).float() - x, x.long().float()


@case(tensor([0.0, -0.0, 3.0, NAN, -1.0]))
def core_booleans_are_zero_or_one(x: Tensor):
    return x.to(torch.bool), (x > 0) * 2.5, (x > 0).sum()


@case(tensor([NAN, INF, 95.0, 1.0]))
def core_algebra_keeps_nan_and_overflow(x: Tensor):
    return x * 0 + 2, x - x, x.exp().log()


@case(tensor([-1e30, -120.0, -9.0, -3e-9, 0.0, 3e-9, 9.0, 120.0, 1e30]))
def core_activations_at_extremes(x: Tensor):
    return x.tanh() * 1e9, x.sigmoid(), F.gelu(x), F.silu(x), F.softplus(x), x.erf(), x.sin()


# Reductions and shapes


@case(arange(21, dtype=torch.int8) + 2)
def core_idle_lanes_stay_out_of_reductions(x: Tensor):
    return x.amin(0), (-x).amax(0), x.argmin(), x.prod()


@case(torch.stack((arange(32.0) + 65536, torch.full((32,), 777.0))))
def core_variance_does_not_cancel(x: Tensor):
    return x.var(-1), F.layer_norm(x, [32]).mul(100).round()


@case(torch.full((3_000_000,), 0.1))
def core_long_sums_stay_accurate(x: Tensor):
    return x.sum(), x.mean()


@case(randn(3, 37) * 1e15, torch.full((2, 5), -INF))
def core_softmax_at_extremes(x: Tensor, masked: Tensor):
    return (x * -0.37).softmax(-1), masked.softmax(-1)


@case(randn(3, 14))
def core_uneven_chunk(x: Tensor):
    a, b, c, d = (x * 2).chunk(4, 1)
    return a * b + c, d.tanh()


@case(randn(3, 8), randn(8), randn(3, 1))
def core_chunk_of_a_broadcast(x: Tensor, row: Tensor, column: Tensor):
    a, b = (x * row + column).chunk(2, 1)
    return a.sigmoid() * b


@case(randn(0, 4), randn(2, 4))
def core_empty_tensors(empty: Tensor, x: Tensor):
    return torch.cat((empty, x)).relu(), empty.sum(0), empty.t() @ empty, empty + 1


@case(randn(4, 3), tensor([1, 4]))
def core_index_out_of_range_raises(table: Tensor, ids: Tensor):
    return F.embedding(ids, table) + 1


# Mutation and aliasing


@case(randn(4, 6))
def script_write_through_a_view(x: Tensor):
    y = x * 2
    before = y + 1
    y.view(24)[3:9].mul_(-1)
    return before, y + 1


@case(randn(6))
def script_identity_is_not_an_alias(x: Tensor):
    y = x * 1
    x.add_(5)
    return y


@case(randn(5, 20))
def script_reads_precede_the_write(x: Tensor):
    x.add_(x.flip(1))
    return x * 2


SHARED = randn(40)


@case(SHARED, SHARED)
@case(SHARED[:20], SHARED[10:30])
def script_arguments_may_overlap(x: Tensor, y: Tensor):
    before = y * 2
    x.add_(1)
    return before + y


# Lists, control flow and forks


@case(randn(3), [4, 5])
def script_length_fact_dies_with_a_mutation(x: Tensor, dims: list[int]):
    if len(dims) != 2:
        raise ValueError("two dims needed")
    dims.append(6)
    return x + len(dims)


@case(randn(3), [1], [1, 2, 3])
def script_or_refines_only_the_false_branch(x: Tensor, a: list[int], b: list[int]):
    if len(a) == 1 or len(b) == 2:
        return x + len(b)
    return x - len(a)


@case(randn(3), [1, 2, 3])
def script_raise_reaches_the_caller(x: Tensor, dims: list[int]):
    if len(dims) != 2:
        raise ValueError("two dims needed")
    return x


@case(torch.rand(4) + 1, None)
def script_data_dependent_loop(x: Tensor, bias: Tensor | None):
    while bool(x.sum() < 500):
        x = torch.cat((x, x * 1.5))
    return x if bias is None else x + bias


def pick(x: Tensor, row: int) -> Tensor:
    return x[row].tanh()


@case(randn(3, 4), 2)
@case(randn(3, 4), 7)
def script_fork_carries_values_and_errors(x: Tensor, row: int):
    futures = [torch.jit.fork(pick, x, 0), torch.jit.fork(pick, x, row)]
    return torch.jit.wait(futures[0]) + torch.jit.wait(futures[1])


@pytest.mark.parametrize(("function", "inputs"), CASES)
def test_matches_eager(check, function, inputs):
    check(function, *inputs, script=True)
