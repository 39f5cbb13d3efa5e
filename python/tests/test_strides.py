"""Results have PyTorch's strides, which decide whether a later reshape shares their memory."""

import random
import re

import pytest
import torch
from torch.utils import _pytree as pytree

import fusejit
from aten_calls import graph_of
from op_harness import agree, cases
from test_op_db import ENTRIES, Checker

# docs/ops.md lists the results whose strides are not followed. A mask also makes `index` one.
NOT_FOLLOWED = r".*conv.*|.*empty_strided|nonzero|argwhere|unique_.*"
SAMPLES = 4


def permuted(x, rng):
    order = list(range(x.dim()))
    if x.dim() > 3 and rng.random() < 0.3:
        order.append(order.pop(1))
    else:
        rng.shuffle(order)
    # PyTorch sometimes reads a format from the stride of a dimension of size 1.
    return x if 1 in x.shape else torch.empty_permuted(x.shape, order, dtype=x.dtype).copy_(x)


class StrideChecker(Checker):
    def __init__(self, folder):
        super().__init__(folder)
        self.rng = random.Random(0)

    def check(self, call, op, args, kwargs):
        args = pytree.tree_map_only(torch.Tensor, lambda x: permuted(x, self.rng), args)
        masks = op._opname.startswith("index") and re.search(r"\[.*bool\[", call)
        if masks or op._schema.is_mutable or re.fullmatch(NOT_FOLLOWED, op._opname):
            return
        try:
            result = op(*args, **kwargs)
        except RuntimeError:  # such as a view that the new strides rule out
            return
        first = result[0] if isinstance(result, tuple) else result
        if not isinstance(first, torch.Tensor) or first.numel() < 2:
            return
        text, tensors = graph_of(op, args, kwargs, by_name=False)
        picked = "%result" if first is result else "%first"
        tail = "  %zero : int = prim::Constant[value=0]()\n"
        tail += "  %first : Tensor = prim::TupleIndex(%result, %zero)\n" * (first is not result)
        tail += f"  %strides : int[] = aten::stride({picked})\n  return (%strides)\n"
        try:
            strides = self.replayer.module_of(text.replace("  return (%result)\n", tail))(*tensors)
        except fusejit.Error as error:  # test_op_db.py judges refusals
            self.failures += [f"{call}: {error}"] * ("internal error" in str(error))
            return
        self.reached.add(op._opname)
        triples = zip(first.shape, strides, first.stride(), strict=True)
        if any(size > 1 and ours != theirs for size, ours, theirs in triples):
            given = [x.stride() for x in tensors]
            self.failures.append(f"{call} with {given}: got {strides}, expected {first.stride()}")


def test_op_db(tmp_path):
    checker = StrideChecker(tmp_path)
    for entry in ENTRIES:
        dtype = min(entry.supported_dtypes("cpu"), key=lambda d: (d != torch.float32, str(d)))
        samples = list(entry.sample_inputs("cpu", dtype))
        for sample in checker.rng.sample(samples, min(SAMPLES, len(samples))):
            with torch.inference_mode(), checker:
                entry.op(sample.input, *sample.args, **sample.kwargs)
    assert not checker.failures, "\n".join(checker.failures)
    assert len(checker.reached) > 300


RESULTS = cases("""
x.flip(0) | x[i] | x[:, i] | x[i, :, i] | x.sort(1)[0] | x.index_fill(1, i, 0) | torch.rot90(x)
x.masked_fill(x > 0, 1) | torch.einsum('abc,adc->dab', [x, x]) | torch.einsum('abc,b->cab', [x, i])
F.scaled_dot_product_attention(q, q, q) | F.conv2d(x, q) | F.conv1d(x, x) | F.avg_pool1d(x, 2)
2**x | F.logsigmoid(x) | x.roll(1) | F.pad(x, [0, -1])
torch.stack([q, q], 1) | torch.hstack([q, q]) | torch.einsum('abc,abd->dac', [x, x[:, :1]])
torch.gru(x, x.new_zeros(1, 4, 1), [w.repeat(3, 1), w[:, :1].repeat(3, 1)], False, 1, 0.0, False, \
False, True)[0]
""")


@pytest.mark.parametrize("result", RESULTS)
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 0, 1), (1, 2, 0)])
def test_a_reshape_shares_memory_where_pytorchs_does(tmp_path, result, order):
    inputs = {
        "x": torch.empty_permuted((4, 4, 8), order).normal_(),
        "i": torch.tensor([3, 0, 1, 3]),
        "q": torch.randn(2, 3, 4, 2).transpose(1, 2),
        "w": torch.randn(1, 8),
    }
    agree(tmp_path, f"y = {result}; y.reshape(-1).fill_(9); y", **inputs)


def test_strides_of_a_tensor_with_no_elements(tmp_path):
    agree(tmp_path, "y = x.new_ones(x.shape); y.stride(0), y.stride(1)", x=torch.ones(2, 0, 3))


@pytest.mark.parametrize("equation", ["ii->i", "ij->ji", "ij->i"])
def test_an_einsum_that_only_rearranges_is_a_view(tmp_path, equation):
    class Clears(torch.nn.Module):
        def forward(self, x):
            y = x + 1
            torch.einsum(equation, y).zero_()
            return y

    x = torch.randn(3, 3)
    torch.export.save(torch.export.export(Clears(), (x,)), tmp_path / "model.pt2")
    torch.testing.assert_close(fusejit.load(tmp_path / "model.pt2")(x), Clears()(x))


def test_a_write_to_a_product_leaves_its_weights_constant(load):
    class Scales(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("weight", torch.randn(8, 8))

        def forward(self, x):
            return torch.einsum("ij,jk->ik", [x, self.weight]).relu_()

    x = torch.randn(3, 8)
    assert (
        "weight" not in load(Scales(), script=True).explain(x, after="specialize").split(":\n")[0]
    )
