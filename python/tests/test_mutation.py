"""Writes through views and aliases, against eager PyTorch."""

import random

import pytest
import torch

import fusejit
from op_harness import Program, cases

VIEWS = cases("""
{}.t() | {}.transpose(0, -1) | {}[1:] | {}[:-1] | {}[::2] | {}[..., 1::2] | {}[..., 1:3] | {}[0]
{}[..., -1] | {}.unsqueeze(1) | {}.reshape(-1) | {}.reshape(2, -1) | {}.flatten() | {}.contiguous()
{}.chunk(2, -1)[1] | {}.unbind(0)[1] | {}.detach() | {}.to(torch.float32) | {}.clone() | {} * 1
{}.unsqueeze(0).expand([2] + list({0}.shape))[1] | {}.relu() | {}.flip(0).contiguous()
""")
WRITES = cases("""
{}.add_(3) | {}.mul_(-1) | {}.zero_() | {}.fill_(7) | {}.add_({}.sum(0, keepdim=True).sign())
{}.copy_({}.flip(-1)) | {}.masked_fill_({} > 0, 2) | {}.unsqueeze_(0)
""")
# Each ends the region, so that aliases have to survive from one plan to the next.
BREAKS = ["n += int(x.sum().sign())", "n += int(bool(y.amax() > 100))"]


def random_program(rng):
    """Statements that eager PyTorch accepts, and then every tensor that they name."""
    lines, names = ["n = 0", "a = x + y", "b = y.t() + 1"], ["x", "y", "a", "b"]
    while len(lines) < 14:
        name, kind = rng.choice(names[-5:] + names), rng.random()
        if kind < 0.5:
            line = f"v{len(lines)} = " + rng.choice(VIEWS).replace("{}", "{0}").format(name)
        elif kind < 0.9:
            line = rng.choice(WRITES).replace("{}", name)
        else:
            line = rng.choice(BREAKS)
        try:
            trial = Program("; ".join([*lines, line, "x.view(4, 6), y.view(4, 6)"]), inputs())
            trial.eager(*trial.inputs)
        except (RuntimeError, IndexError):
            continue
        lines.append(line)
        names += [line.split(" = ")[0]] if kind < 0.5 else []
    return "; ".join([*lines, ", ".join(["n", *names])])


def inputs(rows=4):
    whole = torch.arange(2.0 * rows * 6).reshape(2, rows, 6) % 11 - 5
    return {"x": whole[0].clone(), "y": whole[1].clone()}


def assert_agrees(program, module, make_inputs):
    theirs, ours = make_inputs(), make_inputs()
    torch.testing.assert_close(module(*ours), program.eager(*theirs), rtol=0, atol=0)
    for mine, other in zip(ours, theirs, strict=True):  # only elements reach the caller, not sizes
        assert torch.as_tensor(mine).flatten().equal(torch.as_tensor(other).flatten())


@pytest.mark.parametrize("seed", range(60))
def test_random_views_and_writes(tmp_path, seed):
    program = Program(random_program(random.Random(seed)), inputs())
    module = program.load(tmp_path, "scripted")
    for rows in (4, 4, 6, 8):
        assert_agrees(program, module, lambda rows=rows: tuple(inputs(rows).values()))


@pytest.mark.parametrize(
    "text",
    cases("""
        a = x + 1; a[1:3, ::2] = y[:2, :3]; a.relu_(); a
        a = x * 2; v = a.t(); a.zero_(); a[0] = y[1]; v + 1
        a = torch.zeros(6, 8); a[1:-1, 1:-1] = x; a.view(-1)[::7] += 1; a
        a = x + 1; c = a.t().contiguous(); c.zero_(); a
        a = x.t() + 1; c = a.contiguous(); c.zero_(); a
        a = x + 1; c = a.to(torch.float32, copy=True); c.zero_(); a
    """),
)
def test_writes_to_computed_tensors_stay_in_one_plan(tmp_path, text):
    program = Program(text, inputs())
    module = program.load(tmp_path, "scripted")
    assert_agrees(program, module, lambda: tuple(inputs().values()))
    assert "at run time" not in module.explain(*program.inputs)
    assert module.stats()["compiles"] == 1


def test_a_small_write_to_a_large_buffer_touches_nothing_else(tmp_path):
    given = {"cache": torch.zeros(4, 1000, 16), "key": torch.ones(4, 16), "position": 0}
    module = Program("cache[:, position] = key * 2; position", given).load(tmp_path, "scripted")
    for position in range(20):
        module(given["cache"], given["key"], position)
    assert given["cache"].sum() == 20 * 4 * 16 * 2
    assert module.stats()["compiles"] <= 6
    assert "Float(4, 1000, 16) = prim::FusionGroup" not in module.explain(*given.values())


def test_an_empty_part_of_an_expanded_tensor_can_be_written(tmp_path):
    program = Program("x[:0].add_(1); x + 1", {"x": torch.ones(3, 1).expand(3, 4)})
    program.assert_agrees(program.load(tmp_path, "scripted"), *program.inputs)


def test_outputs_never_alias_inputs_or_each_other(tmp_path):
    program = Program("x.add_(1); a = x * 2; x, x[0], a, a, a[1]", inputs())
    outputs = program.load(tmp_path, "scripted")(*program.inputs)
    for index, tensor in enumerate([*program.inputs, *outputs]):
        tensor.fill_(index)
    for index, tensor in enumerate([*program.inputs, *outputs]):
        assert (tensor == index).all()


@pytest.mark.parametrize(
    "text", ["a = x[:, :4] + 1; a.add_(a.t())", "x[:1].expand(4, 6).add_(y)", "x[1:].copy_(x[:-1])"]
)
def test_writes_that_pytorch_refuses(tmp_path, text):
    program = Program(text, inputs())
    with pytest.raises(RuntimeError, match="single memory location"):
        program.eager(*inputs().values())
    with pytest.raises(fusejit.Error, match="single memory location"):
        program.load(tmp_path, "scripted")(*program.inputs)
    torch.testing.assert_close(program.inputs, tuple(inputs().values()))


@pytest.mark.parametrize(
    "text",
    cases("""
        a = x * 2; a.t().contiguous().add_(1); a
        a = (x * 2).view(-1, 2, 3).transpose(0, 1); a.reshape(2, -1).mul_(0.5); a
        a = x * 2; a[:, :n].reshape(-1).zero_(); a
        a = x * 2; a.t().reshape(n, -1).zero_(); a
        x[:, :n].reshape(-1).zero_(); x
        a = x[:, :n].t() + 1; a.reshape(-1).zero_(); a
        a = x[:1].expand(x.size(0), 6).t() + x.t(); a.reshape(-1).zero_(); a
        a = x[0].view(2, 3).t()[:, None] + x[0].view(1, 6, 1); a.reshape(-1).zero_(); a
    """),
)
def test_whether_a_reshape_copies_can_change_from_call_to_call(tmp_path, text):
    program = Program(text, {"x": inputs()["x"], "n": 2})
    module = program.load(tmp_path, "scripted")
    for rows, n in [(2, 2), (4, 3), (5, 2), (1, 3), (4, 6), (3, 1), (1, 6), (6, 6), (3, 3)]:
        assert_agrees(program, module, lambda rows=rows, n=n: (inputs(rows)["x"], n))
