"""Single ops at sizes, layouts and dtypes that nothing was tuned for."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, nn, randint, randn

from workloads import Function

Case = tuple[str, nn.Module, tuple[Tensor, ...]]
SHAPES = {"tiny": (3, 5), "odd": (61, 333), "large": (1201, 1499)}
DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES += [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def case(name: str, function: Callable[..., object], *inputs: Tensor) -> Case:
    return name, function if isinstance(function, nn.Module) else Function(function), inputs


def elementwise() -> Iterator[Case]:
    unary = "abs exp log sqrt rsqrt tanh sigmoid erf sin cos tan asin atan expm1 log1p floor"
    for name, size in product(unary.split(), ("tiny", "large")):
        yield case(f"{name}/{size}", getattr(torch, name), torch.rand(SHAPES[size]) * 0.9 + 0.05)
    for name in ("gelu", "silu", "mish", "softplus", "elu", "hardswish"):
        yield case(name, getattr(F, name), randn(SHAPES["odd"]))
    for name in ("pow", "atan2", "remainder", "maximum", "floor_divide"):
        yield case(name, getattr(torch, name), *(torch.rand(2, *SHAPES["odd"]) + 0.5))
    for size, (rows, columns) in SHAPES.items():
        x = randn(rows, columns)
        yield case(f"add/transposed/{size}", lambda a, b: a + b.t(), x, randn(columns, rows))
        yield case(f"add/column/{size}", torch.add, x, randn(rows, 1))
        yield case(f"add/outer/{size}", torch.add, randn(rows, 1), randn(columns))
        yield case(f"add/strided/{size}", lambda a: a[:, ::2] + 1, x)


def dtypes() -> Iterator[Case]:
    for dtype in DTYPES:
        a, b = randint(1, 9, (2, *SHAPES["odd"])).to(dtype)
        yield case(f"mul/{dtype}", torch.mul, a, b)
        yield case(f"sum/{dtype}", lambda x: x.sum(1), a)
        yield case(f"cast/{dtype}", lambda x: x.float() + 1, a)
        yield case(f"where/{dtype}", lambda x, y: torch.where(x > y, x, y), a, b)
        if dtype.is_floating_point:
            yield case(f"exp/{dtype}", torch.exp, a)
            yield case(f"linear/{dtype}", nn.Linear(333, 517).to(dtype), a)
        elif dtype != torch.bool:
            yield case(f"floor_divide/{dtype}", torch.floor_divide, a, b)


def reductions() -> Iterator[Case]:
    names = "sum amax argmax var logsumexp softmax cumsum"
    for name, dim, shape in product(names.split(), range(3), [(37, 129, 251), (9001, 5, 3)]):
        yield case(f"{name}/dim{dim}/{shape}", partial(getattr(torch, name), dim=dim), randn(shape))
    for name in ("sum", "amax", "argmax", "std"):
        yield case(f"{name}/all", getattr(torch, name), randn(SHAPES["large"]))
    image = randn(2, 48, 37, 41)
    yield case("layer_norm", nn.LayerNorm(333), randn(61, 333))
    yield case("group_norm", nn.GroupNorm(8, 48), image)
    yield case("batch_norm", nn.BatchNorm2d(48), image)
    yield case("instance_norm", nn.InstanceNorm2d(48), image)


def products() -> Iterator[Case]:
    for m, k, n in [(1, 1000, 3001), (2, 517, 333), (7, 64, 5), (3001, 17, 3), (333, 517, 701)]:
        yield case(f"linear/{m}x{k}x{n}", nn.Linear(k, n), randn(m, k))
        yield case(f"matmul/{m}x{k}x{n}", torch.matmul, randn(m, k), randn(k, n))
        yield case(f"matmul/tt/{m}x{k}x{n}", lambda a, b: a.t() @ b.t(), randn(k, m), randn(n, k))
    for batch, m, k, n in [(999, 4, 4, 4), (50, 33, 65, 31), (12, 1, 64, 700), (3, 200, 300, 1)]:
        yield case(f"bmm/{batch}x{m}x{k}x{n}", torch.bmm, randn(batch, m, k), randn(batch, k, n))
    for queries, keys in [(1, 1001), (77, 77), (1100, 1100)]:
        inputs = randn(1, 6, queries, 64), *randn(2, 1, 6, keys, 64)
        yield case(f"attention/{queries}x{keys}", F.scaled_dot_product_attention, *inputs)
    yield case("lstm", nn.LSTM(70, 130), randn(50, 3, 70))
    yield case("gru", nn.GRU(70, 130), randn(50, 1, 70))


def windows() -> Iterator[Case]:
    layers = {
        "conv1d": (nn.Conv1d(80, 130, 5), (1, 80, 701)),
        "conv1d/depthwise": (nn.Conv1d(200, 200, 31, padding=15, groups=200), (1, 200, 301)),
        "conv2d/3x3": (nn.Conv2d(70, 90, 3, padding=1), (2, 70, 27, 31)),
        "conv2d/1x1": (nn.Conv2d(100, 37, 1), (2, 100, 41, 43)),
        "conv2d/to3": (nn.Conv2d(64, 3, 3, padding=1), (1, 64, 101, 99)),
        "conv2d/single": (nn.Conv2d(1, 1, 5), (1, 1, 301, 303)),
        "conv2d/dilated": (nn.Conv2d(48, 48, 3, dilation=3), (1, 48, 45, 47)),
        "conv2d/grouped": (nn.Conv2d(128, 128, 3, groups=32), (1, 128, 29, 29)),
        "conv2d/depthwise": (nn.Conv2d(96, 96, 7, padding=3, groups=96), (1, 96, 29, 29)),
        "conv3d": (nn.Conv3d(12, 20, 3), (1, 12, 17, 19, 21)),
        "conv_transpose1d": (nn.ConvTranspose1d(128, 64, 16, 8, 4), (1, 128, 201)),
        "conv_transpose2d": (nn.ConvTranspose2d(64, 40, 3, 2, 1), (1, 64, 27, 29)),
        "max_pool": (nn.MaxPool2d(3, 2, 1), (2, 40, 71, 73)),
        "avg_pool": (nn.AvgPool2d(2), (2, 3, 301, 303)),
        "adaptive_avg_pool": (nn.AdaptiveAvgPool2d((5, 7)), (2, 40, 71, 73)),
        "upsample/nearest": (nn.Upsample(scale_factor=2), (1, 40, 71, 73)),
        "upsample/bilinear": (nn.Upsample((200, 211), mode="bilinear"), (1, 3, 141, 143)),
        "upsample/bicubic": (nn.Upsample((100, 111), mode="bicubic"), (1, 3, 141, 143)),
        "pixel_shuffle": (nn.PixelShuffle(2), (1, 40, 71, 73)),
        "reflection_pad": (nn.ReflectionPad2d(3), (1, 40, 71, 73)),
    }
    for name, (layer, shape) in layers.items():
        yield case(name, layer, randn(shape))
    grid = torch.rand(1, 60, 61, 2) * 2 - 1
    yield case(
        "grid_sample", partial(F.grid_sample, align_corners=False), randn(1, 20, 71, 73), grid
    )


def movement() -> Iterator[Case]:
    x = randn(SHAPES["large"])
    rows, picks = randint(1201, (999,)), randint(1499, (1201, 300))
    yield case("transpose", lambda a: a.t().contiguous(), x)
    yield case("permute", lambda a: a.permute(2, 0, 1).contiguous(), randn(301, 303, 3))
    yield case("cat", lambda a: torch.cat((a, a[:, :77]), 1), x)
    yield case("stack", lambda a: torch.stack((a, a), -1), x)
    yield case("flip", lambda a: a.flip(1), x)
    yield case("roll", lambda a: a.roll(5, 1), x)
    yield case("triu", torch.triu, x)
    yield case("index_select/rows", lambda a, i: a.index_select(0, i), x, rows)
    yield case("index_select/columns", lambda a, i: a.index_select(1, i), x, rows)
    yield case("gather", lambda a, i: a.gather(1, i), x, picks)
    yield case("scatter_add", lambda a, i: a.scatter_add(1, i, a), x, picks)
    yield case("index_add", lambda a, i: a.index_add(0, i, a[:999]), x, rows)
    yield case("embedding_bag", nn.EmbeddingBag(1499, 100), picks[:200, :30].contiguous())
    yield case("sort", lambda a: a.sort(1), x[:100].contiguous())
    yield case("topk", lambda a: a.topk(10), x)
    yield case("nonzero", lambda a: (a > 1).nonzero(), x)
    yield case("masked_select", lambda a: a[a > 1], x)
    yield case("unique", torch.unique, picks)


FAMILIES = elementwise, dtypes, reductions, products, windows, movement
