"""torch.compile(backend="fusejit") gives eager PyTorch's results."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from fusejit._torch_backend import compile_graph
from fusejit._torch_region import Region


@pytest.fixture(autouse=True)
def ran(monkeypatch):
    """The region of each call that fusejit completed."""
    torch.compiler.reset()
    regions, run = [], Region.run

    def recording(region, inputs):
        results = run(region, inputs)
        regions.append(region)
        return results

    monkeypatch.setattr(Region, "run", recording)
    with torch.no_grad():
        yield regions


def compiled(model, **options):
    return torch.compile(model, backend=compile_graph, **options)


def mlp():
    return nn.Sequential(nn.Linear(8, 32), nn.BatchNorm1d(32), nn.GELU(), nn.Linear(32, 4)).eval()


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model[0].weight.mul_(2),
        lambda model: model[0].weight.data.mul_(2),
        lambda model: model[0].weight.detach().numpy().fill(1),
        lambda model: setattr(model[0].weight, "data", torch.randn(32, 8)),
        lambda model: setattr(model[0], "weight", nn.Parameter(torch.randn(32, 8))),
        lambda model: model[1].running_mean.add_(1),
    ],
    ids=["in_place", "data", "numpy", "new_data", "swapped", "buffer"],
)
@pytest.mark.parametrize("packs", [False, True])
def test_parameters_may_change(change, packs, ran):
    model, x = mlp(), torch.randn(5, 8)
    fast = compiled(model, options={"pack_parameters": packs})
    for _ in range(2):
        assert_close(fast(x), model(x))
    assert len(ran) == 2
    assert len(ran[0].loaded[1]) == packs * len(list(model.parameters()))
    change(model)
    assert_close(fast(x), model(x))
    assert len(ran) == 3


def test_a_view_that_numpy_already_holds(ran):
    model, x = mlp(), torch.randn(5, 8)
    view = model[0].weight.detach().numpy()
    fast = compiled(model, options={"pack_parameters": True})
    fast(x)
    view *= 2
    assert_close(fast(x), model(x))
    assert len(ran) == 2


def test_unsupported_and_random_ops_stay_in_pytorch(ran):
    def model(x):
        spectrum = torch.fft.fft((x * 2).sin()).abs()
        return (spectrum + torch.rand_like(x)).softmax(-1) - torch.rand(1)

    x, results = torch.randn(3, 8), []
    for function in (model, compiled(model)):
        torch.manual_seed(1)
        results.append(function(x))
    assert_close(*results)
    assert len(ran) == 2


def test_writes_aliases_and_strides(ran):
    def model(x, y):
        x.add_(1)
        z = (x * y).relu()
        return z, z[1:], x.t(), z.t() + 1, z.clone(), z.clone()

    x, y = torch.randn(4, 3), torch.randn(4, 3)
    inputs = x.clone(), x.clone()
    results = model(inputs[0], y), compiled(model)(inputs[1], y)
    for outputs in results:
        for output in outputs[1:5]:
            output.add_(1)
    assert_close(*results, check_stride=True)
    assert_close(*inputs)
    assert len(ran) == 1


def test_dtypes_and_memory_formats(ran):
    def model(x):
        y = (x.transpose(1, 2).contiguous() + 1).to(
            torch.float64, memory_format=torch.channels_last
        )
        return y, torch.ones_like(y, dtype=torch.int8)

    x = torch.randn(2, 3, 4, 5)
    assert_close(compiled(model)(x), model(x), check_stride=True)
    assert len(ran) == 1


def test_dynamic_shapes(ran):
    model = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    fast = compiled(model, dynamic=True)
    for shape in [(3, 5, 16), (4, 7, 16), (6, 9, 16)]:
        x = torch.randn(shape)
        assert_close(fast(x), model(x))
    assert ran[0] in ran[1:]


@pytest.mark.parametrize("causal", [False, True])
def test_attention_joins_its_neighbours(causal, ran):
    def model(q, k, mask):
        how = {"is_causal": True} if causal else {"attn_mask": mask, "scale": 0.3}
        heads = nn.functional.scaled_dot_product_attention(q * 2, k, k, enable_gqa=True, **how)
        return heads.relu()

    inputs = torch.randn(2, 4, 5, 8), torch.randn(2, 2, 6, 8), torch.rand(5, 6) > 0.5
    inputs[2][0] = False
    assert_close(compiled(model)(*inputs), model(*inputs))
    assert len(ran) == 1


def test_gradients_come_from_pytorch(ran):
    model, x = mlp(), torch.randn(5, 8)
    with torch.enable_grad():
        gradients = [
            torch.autograd.grad(f(x).sum(), model[0].weight) for f in (model, compiled(model))
        ]
    assert_close(*gradients)
    assert not ran


def test_errors_are_those_of_pytorch():
    with pytest.raises(IndexError, match="out of bounds"):
        compiled(lambda x, i: x[i] + 1)(torch.randn(3), torch.tensor([7]))
