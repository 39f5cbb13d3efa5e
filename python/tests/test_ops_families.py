"""Every family of tensor ops, over dtypes, layouts, sizes, file forms and vector targets."""

import itertools
import math
import platform

import pytest
import torch

from op_harness import DTYPES, FLOATS, FORMS, Program, agree, cases, sample

# x and y are matrices of one shape.
ELEMENTWISE = cases("""
    x + y | x - y | x * y | x / y | torch.remainder(x, y) | torch.fmod(x, y) | x.add(y, alpha=2)
    torch.rsub(x, y) | x.div(y, rounding_mode='trunc') | x.div(y, rounding_mode='floor')
    torch.maximum(x, y) | torch.minimum(x, y) | x == y | x != y | x < y | x >= y | x & y | x ^ y
    ~x | -x | x.logical_or(y) | x.logical_not() | torch.where(x > y, x, y) | x.clamp(y, x * y)
    x.abs() | x.sign() | x.square() | x.pow(3) | x.floor() | x.ceil() | x.round() | x.trunc()
    x.sqrt() | x.rsqrt() | x.reciprocal() | x.exp() | x.expm1() | x.exp2() | x.log() | x.log1p()
    x.log2() | x.log10() | x.sin() | x.cos() | x.tanh() | x.erf() | x.sigmoid() | x.isnan()
    x.isinf() | x.isfinite() | x.nan_to_num() | x.nan_to_num(1.0, 2.0, -3.0) | x.clamp(1, 5)
    x.masked_fill(x > y, 1) | x.addcmul(x, y, value=2) | x.addcdiv(x, y) | x.lerp(y, 0.75)
    x.relu() | F.relu6(x) | F.hardtanh(x, 0.0, 2.0) | F.silu(x) | F.mish(x) | F.hardsigmoid(x)
    F.hardswish(x) | F.leaky_relu(x, 0.25) | F.elu(x) | F.softplus(x) | F.logsigmoid(x)
    F.gelu(x) | F.gelu(x, approximate='tanh') | x.double() | x.to(torch.bool) | x.clone().mul_(y)
    x.tan() | x.asin() | x.acos() | x.atan() | x.sinh() | x.cosh() | x.asinh() | x.acosh()
    x.atanh() | x.erfc() | x.lgamma() | x.atan2(y) | x.copysign(y) | x.signbit() | x.fmax(y)
    x.frac() | x.xlogy(y) | x.isclose(y) | F.selu(x) | F.hardshrink(x) | F.softshrink(x, 1.0)
    x.double().hypot(y.double()) | x.float().logaddexp(y.float()) | (x.float() * 1e37).asinh()
""")
STRUCTURED = cases("""
    x.sum() | x.sum(1) | x.mean(0, True) | x[:, :2].prod(1) | x.cumsum(1) | x[:, :2].cumprod(1)
    x.amax(1) | x.min() | x.max(1)[1] | x.argmin() | x.any(0) | x.all() | x.var(1) | x.std()
    x.logsumexp(0) | torch.linalg.vector_norm(x, 2, 1) | x.softmax(1) | x.float().log_softmax(0)
    torch.layer_norm(x, [x.size(1)]) | torch.rms_norm(x, [x.size(1)]) | x @ y.t()
    F.linear(x, y) | torch.addmm(y[:, :1], x, y.t(), beta=2) | torch.bmm(x[None], y.t()[None])
    x.flatten().outer(y.flatten()) | x.t().reshape(-1) | x.unsqueeze(1).expand(-1, 2, -1)
    x[None].movedim(0, 2) | x.flip(0, 1) | x.repeat(2, 1, 3) | x.tile(2) | x[1:, ::2] | x[-1]
    x.repeat_interleave(3, 1) | x.repeat_interleave(2) | x.chunk(2, 1)[-1] | x.squeeze()
    torch.cat([x, y], 1) | torch.stack([x, y], 1) | x.diff() | F.pad(x, [2, -1, 0, 1], value=1.0)
    x.triu(1) | x.tril() | x.gather(1, (y > 0).long()) | x[(y > 0).long() - 1]
    x.index_select(1, (y > 0).long().flatten()) | torch.embedding(x, (y > 0).long())
    torch.full_like(x, 1) | x.new_zeros([x.size(1), 2]) | torch.arange(x.size(1), dtype=x.dtype)
    F.glu(torch.cat([x, y], 1))
""")
LAYERS = cases("""
    torch.batch_norm(x, w, b, b, w.abs(), False, 0.1, 1e-5, False)
    torch.batch_norm(x, None, None, b, w.abs(), False, 0.1, 1e-5, False)
    torch.group_norm(x, 2, w, b) | torch.group_norm(x, 3) | torch.layer_norm(x.mT, [6], w, b)
    F.scaled_dot_product_attention(x, x, x, is_causal=True)
    F.scaled_dot_product_attention(x, x, x, w > 0, scale=0.5)
    F.scaled_dot_product_attention(x[None], x[None, :2], x[None, 2:], enable_gqa=True)
    torch.baddbmm(w, x, x.mT, alpha=0.5) | F.linear(x.mT, x[0, :, :6], b) | x.mT @ w
""")
TARGETS = [None, "avx2"] if platform.machine() == "x86_64" else [None]


def pair(dtype, *sizes):
    return {"x": sample(dtype, *sizes), "y": sample(dtype, *sizes)}


@pytest.mark.parametrize("text", ELEMENTWISE + STRUCTURED)
def test_dtypes(tmp_path, text):
    program = Program(text, pair(torch.float32, 3, 5))
    module = program.load(tmp_path, "scripted")
    for dtype in DTYPES:
        program.assert_agrees(module, *pair(dtype, 3, 5).values())


@pytest.mark.parametrize("text", ELEMENTWISE)
@pytest.mark.parametrize("target", TARGETS)
def test_special_values(tmp_path, text, target):
    values = torch.tensor([0.0, -0.0, 0.5, -1.0, 2.5, -7.0, 100.0, math.inf, -math.inf, math.nan])
    if "gelu" in text:  # PyTorch's own kernels disagree on infinities
        values = values[~values.isinf()]
    x, y = torch.cartesian_prod(values, values).unbind(1)
    agree(tmp_path, text, "scripted", target, x=x.contiguous(), y=y)


@pytest.mark.parametrize("text", STRUCTURED)
@pytest.mark.parametrize("form", ["traced", "printed"])
def test_strided_inputs(tmp_path, text, form):
    x, y = sample(torch.float64, 19, 4).t(), sample(torch.float64, 4, 38)[:, ::2]
    agree(tmp_path, text, form, TARGETS[-1], x=x, y=y)


@pytest.mark.parametrize("text", ["x * y + 1", *STRUCTURED])
def test_changing_sizes(tmp_path, text):
    program = Program(text, pair(torch.float64, 3, 5))
    module = program.load(tmp_path, "scripted")
    for sizes in [(3, 5), (4, 18), (1, 7), (2, 1), (0, 3), (3, 0), (6, 6)]:
        program.assert_agrees(module, *pair(torch.float64, *sizes).values())


@pytest.mark.parametrize(
    "text",
    cases("""
        x + y | x.sum(0) | x.amax(-1) | x.argmax() | x.cumsum(0) | x.softmax(0) | x.logsumexp(0)
        x.var() | x.flatten() | x.t() | x.flip(0) | x.repeat(2) | torch.stack([x, y]) | x @ y
        torch.cat([x, y]) | x.size(0) | x.repeat_interleave(2) | x.movedim(0, 0)
    """),
)
def test_zero_dimensions(tmp_path, text):
    agree(tmp_path, text, **pair(torch.float32))


@pytest.mark.parametrize("text", LAYERS)
@pytest.mark.parametrize("form", FORMS)
def test_layers(tmp_path, text, form):
    x, w, b = sample(torch.float64, 4, 6, 17), *pair(torch.float64, 6).values()
    agree(tmp_path, text, form, x=x, w=w, b=b)


@pytest.mark.parametrize("sizes", [(3,), ()])
def test_promotion(tmp_path, sizes):
    program = Program("x + y, x * 2, y * 0.5", pair(torch.float32, 3))
    module = program.load(tmp_path, "scripted")
    for first, second in itertools.product(DTYPES, DTYPES):
        program.assert_agrees(module, sample(first, 3), sample(second, *sizes))


@pytest.mark.parametrize("dtype", FLOATS)
def test_logarithms_of_powers_are_exact(tmp_path, dtype):
    program = Program("x.log2(), y.log10()", pair(dtype, 3))
    twos, tens = torch.arange(-14, 16), torch.arange(3)
    got = program.load(tmp_path, "scripted")((2.0**twos).to(dtype), (10**tens).to(dtype))
    assert [result.tolist() for result in got] == [twos.tolist(), tens.tolist()]
