"""Convolution and pooling, on each of the paths that their sizes choose between."""

import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import fusejit
import harness

TOLERANCE = {"rtol": 1e-4, "atol": 1e-4}


def random_convolution(seed):
    rng = random.Random(seed)
    dims = rng.choice([1, 2, 2, 3])

    def each(*choices):
        return tuple(rng.choice(choices) for _ in range(dims))

    groups = rng.choice([1, 1, 1, 2, 3, 19])
    inputs, outputs = (groups * rng.choice([1, 1, 2, 5] + [37, 70] * (groups == 1)) for _ in "io")
    kernel, stride, dilation = each(1, 2, 3, 3, 5), each(1, 1, 2, 3), each(1, 1, 1, 2)
    options = {"stride": stride, "dilation": dilation, "groups": groups}
    options |= {"padding": each(0, 1, 2), "bias": rng.random() < 0.5}
    kind = "Conv"
    if rng.random() < 0.35:
        kind = "ConvTranspose"
        options["output_padding"] = tuple(rng.randrange(step) for step in stride)
    layer = getattr(nn, f"{kind}{dims}d")(inputs, outputs, kernel, **options)
    return layer, (rng.choice([1, 1, 3]), inputs, *each(9, 10, 13))


def grown(shape, by):
    return (shape[0] + by, shape[1], *(size + 3 * by for size in shape[2:]))


@pytest.mark.parametrize("seed", range(48))
def test_random_convolution(check, seed):
    layer, shape = random_convolution(seed)
    program = nn.Sequential(layer, nn.ReLU())
    module = check(program, torch.randn(shape), threads=1 + seed % 2, **TOLERANCE)
    for by in (1, 2):
        harness.assert_matches_eager(module, program, torch.randn(grown(shape, by)), **TOLERANCE)


@pytest.mark.parametrize("target", [None, "avx2"])
@pytest.mark.parametrize("seed", range(10))
def test_neighbouring_windows_share_their_loads(check, seed, target):
    rng = random.Random(seed)
    channels, kernel = rng.choice([16, 41, 200]), rng.choice([3, 3, 5, 7])
    window = {"stride": rng.choice([1, 1, 2]), "padding": rng.choice([0, 1, kernel // 2])}
    depthwise = nn.Conv2d(channels, channels, kernel, groups=channels, **window)
    after = [nn.Conv2d(channels, 24, 1), nn.MaxPool2d(3, 1, 1)][seed % 2]
    program = nn.Sequential(depthwise, nn.ReLU(), after)
    shape = (1, channels, 9, rng.choice([7, 8, 13, 14, 29, 60]))
    module = check(program, torch.randn(shape), target=target, **TOLERANCE)
    for width in (7, 10, 33):
        x = torch.randn(2, channels, 8, width)
        harness.assert_matches_eager(module, program, x, **TOLERANCE)


POOLS = [
    nn.MaxPool2d(3, 2, 1),
    nn.MaxPool2d((2, 3), (1, 2), 1, dilation=2, ceil_mode=True, return_indices=True),
    nn.MaxPool2d(8, 3, 4, return_indices=True),
    nn.AvgPool2d(3, 2, 1, ceil_mode=True),
    nn.AvgPool2d(3, 2, 1, count_include_pad=False),
    nn.AvgPool2d(8, 1, 2, divisor_override=3),
    nn.AdaptiveAvgPool2d(1),
    nn.AdaptiveAvgPool2d((5, 3)),
    nn.AdaptiveMaxPool2d((4, 20), return_indices=True),
]


@pytest.mark.parametrize("channels", [3, 21])
@pytest.mark.parametrize("pool", POOLS, ids=str)
def test_pool(check, pool, channels):
    shape = (2, channels, 12, 11)
    module = check(pool, torch.randn(shape).round())  # ties
    for by in (1, 2):
        x = torch.randn(grown(shape, by))
        x[x > 2] = torch.nan
        harness.assert_matches_eager(module, pool, x)


IMAGE_OPS = {
    "conv": lambda x, w: F.conv2d(x, w),
    "transposed": lambda x, w: F.conv_transpose2d(x, w),
    "batch_norm": lambda x, w: F.batch_norm(x, w[0, :, 0, 0], w[0, :, 0, 0].abs()),
    "group_norm": lambda x, _: F.group_norm(x, 2),
    "instance_norm": lambda x, _: F.instance_norm(x),
    "max_pool": lambda x, _: F.max_pool2d(x, 2, return_indices=True)[0],
    "unpool": lambda x, _: torch.ops.aten.max_unpool2d(*F.max_pool2d_with_indices(x, 2), [6, 8]),
    "unbatched_pool": lambda x, _: F.avg_pool3d(x, 2),
    "adaptive_pool": lambda x, _: F.adaptive_avg_pool2d(x, 2),
    "resize": lambda x, _: F.interpolate(x, scale_factor=2, mode="bilinear"),
    "pad": lambda x, _: F.pad(x, (1, 1)),
    "reflect": lambda x, _: F.pad(x, (1, 1, 1, 1), "reflect"),
    "circular": lambda x, _: F.pad(x, (1, 1, 1, 1), "circular"),
    "shuffle": lambda x, _: F.pixel_unshuffle(x, 2),
    "cat": lambda x, _: torch.cat((x, x[:, :2]), 1),
    "mixed_cat": lambda x, _: torch.cat((x, x.contiguous()), 1),
    "flip": lambda x, _: x.flip(2),
    "roll": lambda x, _: x.roll(1, 2),
}


@pytest.mark.parametrize("op", IMAGE_OPS)
def test_the_memory_format_decides_which_writes_reach_a_result(check, op):
    def write(x, weight):
        result = IMAGE_OPS[op](x, weight)
        result.flatten(1).add_(1)
        result.permute(0, 2, 3, 1).flatten(1).add_(2)
        return result

    x, weight = torch.randn(2, 4, 6, 8), torch.randn(4, 4, 3, 3)
    module = check(write, x, weight, **TOLERANCE)
    last = [tensor.contiguous(memory_format=torch.channels_last) for tensor in (x, weight)]
    for inputs in [(last[0], weight), (x, last[1])]:
        harness.assert_matches_eager(module, write, *inputs, **TOLERANCE)


def test_one_plan_serves_a_channels_last_network(save):
    layers = [nn.Conv2d(3, 8, 3, 2), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    model = nn.Sequential(*layers, nn.Sigmoid()).to(memory_format=torch.channels_last)
    module = fusejit.load(save(model, torch.randn(2, 3, 9, 9)), dynamic={"input": [0, 2, 3]})
    for shape in [(2, 3, 20, 24), (1, 3, 9, 9), (3, 3, 5, 12)]:
        harness.assert_matches_eager(module, model, torch.randn(shape))
    assert module.stats()["compiles"] == 1


@pytest.mark.parametrize("padding", [0, 1, (2, 1)])
def test_winograd(check, padding):
    layer = nn.Conv2d(50, 70, 3, padding=padding)
    x = torch.randn(2, 50, 12, 13)
    module = check(layer, x)
    assert "Float(4, 4, 2, " in module.explain(x)
    for shape in [(1, 50, 17, 16), (3, 50, 3, 3)]:
        harness.assert_matches_eager(module, layer, torch.randn(shape))
    x[0, 0, 5, 6] = torch.inf
    expected, actual = layer(x), module(x)
    assert torch.equal(actual.isfinite(), expected.isfinite())


def test_weights_that_are_inputs(check):
    def convolve(x, weight):
        return F.conv2d(x, weight, padding="same", groups=2)

    check(convolve, torch.randn(2, 12, 9, 9), torch.randn(40, 6, 3, 2), **TOLERANCE)


@pytest.mark.parametrize("kernel", [1, 3, 5])
def test_infinity_reaches_only_the_outputs_that_read_it(check, kernel):
    x = torch.randn(1, 4, 6)
    x[0, 0, 3] = torch.inf
    layer = nn.ConvTranspose1d(4, 9, kernel, stride=2).double()
    check(layer, x.double())


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 32, 3, 2, 1), nn.BatchNorm2d(32), nn.ReLU())
        self.depthwise = nn.Conv2d(32, 32, 3, padding=1, groups=32)
        self.gate = nn.Conv2d(32, 32, 1)
        self.head = nn.Conv2d(64, 48, 1)

    def forward(self, x):
        x = F.max_pool2d(self.stem(x), 2)
        y = self.depthwise(x).relu()
        y = y * self.gate(y.mean((2, 3), keepdim=True)).sigmoid()
        return self.head(torch.cat((x, y + x), 1))


@pytest.mark.parametrize("target", [None, "avx2"])
def test_channels_stay_last_between_the_ends(check, target):
    x = torch.randn(2, 3, 40, 44)
    graph = check(Block(), x, target=target, **TOLERANCE).explain(x).split("with prim::")[0]
    assert "Float(2, 10, 11, 32)" in graph
    assert "Float(2, 32, 10, 11)" not in graph


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1, 5, 8, 8), r"cannot convolve float32\[1, 5, 8, 8\] with the weight float32\[4, 3, 3"),
        ((1, 3, 2, 8), "a window of 3 does not fit in dimension 2"),
        ((3, 8), "expected 3 or 4 dimensions"),
    ],
)
def test_input_that_does_not_fit(load, shape, message):
    module = load(nn.Conv2d(3, 4, 3), torch.randn(1, 3, 8, 8))
    with pytest.raises(fusejit.Error, match=message):
        module(torch.randn(shape))
