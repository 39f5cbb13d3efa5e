"""The corners where a plausible reading of an op is not PyTorch's."""

import math

import pytest
import torch

from op_harness import FORMS, Program, agree, cases, refuse


def inputs():
    return {
        "x": torch.tensor([[1.5, -2.0], [2049.0, -2048.0]]),
        "h": torch.tensor([1000.0, -2000.0]).half(),
        "u": torch.tensor([1, 200]).byte(),
        "n": torch.tensor([2**60 + 1, -3]),
        "m": torch.tensor([True, False]),
        "z": torch.tensor([-math.inf, -0.0]),
    }


@pytest.mark.parametrize(
    "text",
    cases("""
        torch.arange(2, 6) | torch.arange(0, 7, 3) | torch.arange(4, dtype=torch.int8)
        torch.arange(0.5, 3) | x.sum(dtype=torch.uint8) | x.sum(0) | x.mean(dtype=torch.double)
        x.mean(1, dtype=torch.half) | x.prod(0) | x.var(0, correction=0) | x.std(False)
        x.to(torch.int16) | x.to('cpu', torch.half) | x.to(h) | x.softmax(0, torch.double)
        torch.zeros([2], dtype=torch.bool) | torch.full([2], 7) | x.new_ones([3]) | x.max(x.t())
        x.clone().t_() | x.clone().fill_(2).add_(x).relu_() | x.clone().copy_(u) | u.clone().eq_(1)
        y = x + x; y.mul_(y); y | y = x + x; v = y.clone(); y.zero_(); v + y
    """),
)
@pytest.mark.parametrize("form", FORMS)
def test_overloads(tmp_path, text, form):
    agree(tmp_path, text, form, **inputs())


@pytest.mark.parametrize(
    "text",
    cases("""
        n * 2.5 | 2.5 * u | u + 0.5 | u - 0.5 | u / 2.5 | x.sum() / 2.5 | u[1] * 2 | h[0] + 1
        u * torch.tensor(2.5, dtype=torch.double)
    """),
)
def test_traced_numbers_promote_as_numbers(tmp_path, text):
    agree(tmp_path, text, "traced", **inputs())


@pytest.mark.parametrize(("dtype", "large"), [(torch.float32, 89.25), (torch.float64, 710.25)])
def test_sinh_and_cosh_are_finite_up_to_their_own_overflow(tmp_path, dtype, large):
    x = torch.tensor([large, -large, 1000, -0.0], dtype=dtype)
    sinh, cosh = Program("x.sinh(), x.cosh()", {"x": x}).load(tmp_path, "scripted")(x)
    expected = [math.sinh(large), -math.sinh(large), math.inf, 0]
    assert sinh.tolist() == pytest.approx(expected)
    assert cosh.tolist() == pytest.approx([math.cosh(large)] * 2 + [math.inf, 1])


def test_attention_without_features_averages_the_values(tmp_path):
    text = "F.scaled_dot_product_attention(x[:, :0], x[:, :0], x)"
    agree(tmp_path, text, x=torch.arange(6.0).view(2, 3))


@pytest.mark.parametrize("text", ["x.scatter_add(0, i, v)", "x.index_add(0, i[:, 0], v)"])
def test_scattered_16_bit_sums_are_rounded_once(tmp_path, text):
    given = {"x": torch.zeros(3, 2).bfloat16(), "v": torch.ones(512, 2).bfloat16()}
    program = Program(text, given | {"i": torch.ones(512, 2).long()})
    assert program.load(tmp_path, "scripted")(*program.inputs)[:, 0].tolist() == [0, 512, 0]


def test_a_folded_float64_sum_is_as_accurate_as_a_computed_one(tmp_path):
    program = Program(
        "torch.full([500], 0.1, dtype=torch.double).sum() + x", {"x": torch.zeros(())}
    )
    assert program.load(tmp_path, "scripted")(*program.inputs).item() == pytest.approx(
        50, abs=2e-14
    )


@pytest.mark.parametrize(
    "text",
    cases("""
        z ** 0.5 | z ** torch.tensor(0.5) | z.half() ** 0.5 | z ** -0.5 | u ** 3 | m ** 2
        h.div(torch.full_like(h, 0.3), rounding_mode='trunc') | h * 1e5 | h / 1e5 | h // 0.3
        torch.where(m, h, -1e9) | torch.where(m, u, -1) | u == 456 | u.clamp(-1, 300)
        torch.full([2], 255.5, dtype=torch.uint8) | u.clone().fill_(torch.tensor(300))
        torch._C._nn.hardtanh(n, 0, 1152921504606846977) | torch._C._nn.hardtanh(u, -0.5, 3.5)
        torch._C._nn.hardtanh(u, -2.5, 300.5) | u.clamp_min(-1) | u.clamp(torch.tensor(-1))
        u.clamp(max=(u.long().max() + 300).item())
        torch.tensor([[1, 2], [3, x.size(0)]]) | torch.tensor([0.1, 2.0]) | torch.tensor([True])
        torch.tensor([0.1], dtype=torch.double) | u.addcmul(u, u, value=1.5) | x.lerp(z, 0.0)
        torch.addmm(z, x, x, beta=0) | z[:1].logsumexp(0) | x[:0].logsumexp(0) | x[:0].sum(0)
        7 / x.size(0) | -7 // x.size(0) | -7 % x.size(0) | 7.5 % -x.size(0) | int(-2.5) + len(x)
        x.shape[::1][-1] | (list(x.shape) + [3])[1:] | {'a': x, 'b': h}['b'] | x.dim() * x.numel()
        y = x + 1; y is x | len('four')
    """),
)
def test_values(tmp_path, text):
    Program(text, inputs()).eager(*inputs().values())  # a case that raises belongs below
    agree(tmp_path, text, **inputs())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("torch.where(m, u, 300)", "overflow"),
        ("u.add(u, alpha=300)", "overflow"),
        ("u ** 300", "overflow"),
        ("torch.full([2], 65510.0, dtype=torch.half)", "overflow"),
        ("torch.full([2], 2.0**63, dtype=torch.long)", "overflow"),
        ("torch._C._nn.hardtanh(u, 300, 400)", "overflow"),
        ("u.clamp(max=-1)", "overflow"),
        ("u ** -1", "negative integer powers"),
        ("torch.arange(0, 3, -2)", "sign of the step"),
        ("x.masked_fill(m, z)", "no supported overload"),
        ("torch.dropout(x, 2.0, False)", "probability"),
        ("torch.addmm(torch.ones(3), x, x, beta=0)", "cannot expand"),
        ("torch.layer_norm(x, [2], h)", "float16.* parameter"),
        ("F.scaled_dot_product_attention(x, x, x, n)", "cannot mask"),
        ("torch.linalg.vector_norm(x, dtype=torch.half)", "narrowed"),
        ("torch.linalg.vector_norm(x[:0], -1)", "empty dimension"),
        ("F.pad(z, [-3, 2])", "crops more"),
        ("u.clone().sqrt_()", "cannot be written"),
        ("(z + 1).expand(3, 2).add_(1)", "single memory location"),
        ("y = x.flatten() + 1; y[1:].add_(y[:-1])", "single memory location"),
    ],
)
def test_errors(tmp_path, text, message):
    with pytest.raises(RuntimeError):
        Program(text, inputs()).eager(*inputs().values())
    refuse(tmp_path, text, message, **inputs())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("torch.add(x, x, out=x + 1)", "no supported overload"),
        ("x.to('meta')", "device 'meta'"),
        ("torch.zeros([2], layout=torch.sparse_coo)", "strided layout"),
        ("(x.dim() - 2) ** -1", "negative power"),
    ],
)
def test_refusals(tmp_path, text, message):
    refuse(tmp_path, text, message, **inputs())


@pytest.mark.parametrize(
    "text",
    cases("""
        torch.full_like(x, k) | x.clamp(max=k) | x.add(x, alpha=k) | x * k | x[k:] | x[k]
        torch.arange(k, 9) | F.pad(x, [k, 1]) | x.repeat_interleave(k) | x.narrow(0, 1, k)
    """),
)
def test_changing_int(tmp_path, text):
    x = torch.tensor([1, -2, 100, 7], dtype=torch.int8)
    program = Program(text, {"x": x, "k": 2})
    module = program.load(tmp_path, "scripted")
    for k in [2, 3, 0, 1, -1, 127, 128, -128, -129, 5]:
        program.assert_agrees(module, x, k)


@pytest.mark.parametrize("text", cases("x.masked_fill(x > 0, k) | x.clamp(min=k) | x * k | x + k"))
def test_changing_float(tmp_path, text):
    x = torch.tensor([1.0, -2.0]).half()
    program = Program(text, {"x": x, "k": 0.5})
    module = program.load(tmp_path, "scripted")
    for k in [0.5, 1.5, -0.0, -3.0, 65504.0, 1e5, -1e5, math.inf, math.nan, 2.5]:
        program.assert_agrees(module, x, k)


@pytest.mark.parametrize("text", cases("x.cumsum(0) | x.sum(0) | x.mean(0) | x @ x.abs()"))
def test_a_sum_of_negative_zero_alone_is_zero(tmp_path, text):
    agree(tmp_path, f"({text}).signbit()", x=torch.tensor([[-0.0]]))


def test_the_norm_of_one_element_cannot_overflow(tmp_path):
    agree(tmp_path, "x.norm(2, [1])", x=torch.tensor([[-1e30], [1e-30], [2.0]]))


def test_layers_take_what_has_no_elements(tmp_path):
    agree(tmp_path, "F.conv1d(x, torch.ones(1, 1, 1), None, 2, 1)", x=torch.ones(0, 1, 0))
    attend = "torch._native_multi_head_attention(x, x, x, 0, 1, w, b, w, b)[0]"
    agree(tmp_path, attend, x=torch.ones(1, 1, 0), w=torch.ones(0, 0), b=torch.ones(0))


def test_an_empty_result_with_changing_sizes(tmp_path):
    program = Program("torch.adaptive_max_pool1d(x, [0])", {"x": torch.randn(4, 4, 2)})
    module = program.load(tmp_path, "scripted")
    for batch in [4, 2, 3]:
        program.assert_agrees(module, torch.randn(batch, 4, 2))
