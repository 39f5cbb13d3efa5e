"""The programs that fusejit is timed on, written as a PyTorch user would write them.

Weights are seeded random values: speed depends on the architecture, not on training.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn, randn

Program = tuple[nn.Module, tuple[Tensor, ...]]


@dataclass(frozen=True)
class Workload:
    tier: str  # "kernel": one fusable region; "small": latency-bound; "model": a whole network
    build: Callable[[], Program]
    scripted: bool = False  # has control flow or fork that tracing would flatten


class Function(nn.Module):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> object:
        return self.function(*inputs)


def lstm_gates(ih: Tensor, hh: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    i, f, g, o = (ih + hh).chunk(4, 1)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(x + bias)


def swiglu(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up


def add_layer_norm(x: Tensor, skip: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x + skip, (768,), weight, bias)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return (scores * 0.125).masked_fill(mask, float("-inf")).softmax(-1)


def norm_rope(x: Tensor, weight: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    x = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * weight
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat((-high, low), -1) * sin


def box_iou(a: Tensor, b: Tensor) -> Tensor:
    def area(box: Tensor) -> Tensor:
        return (box[:, 2] - box[:, 0]) * (box[:, 3] - box[:, 1])

    low = torch.maximum(a[:, None, :2], b[:, :2])
    high = torch.minimum(a[:, None, 2:], b[:, 2:])
    sides = (high - low).clamp(min=0)
    overlap = sides[..., 0] * sides[..., 1]
    return overlap / (area(a)[:, None] + area(b) - overlap)


def normalize_image(pixels: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    return ((pixels.float() / 255 - mean) / std).permute(0, 3, 1, 2).contiguous()


def boxes(count: int) -> Tensor:
    corner = torch.rand(count, 2)
    return torch.cat((corner, corner + 0.05 + torch.rand(count, 2)), 1)


KERNEL_INPUTS: dict[Callable[..., object], Callable[[int], tuple[Tensor, ...]]] = {
    lstm_gates: lambda n: (randn(8 * n, 1024), randn(8 * n, 1024), randn(8 * n, 256)),
    bias_gelu: lambda n: (randn(8 * n, 1536), randn(1536)),
    swiglu: lambda n: (randn(4 * n, 3072),),
    add_layer_norm: lambda n: (randn(16 * n, 768), randn(16 * n, 768), randn(768), randn(768)),
    masked_softmax: lambda n: (randn(n, 2, 77, 77), torch.ones(77, 77).triu(1).bool()),
    norm_rope: lambda n: (randn(n, 4, 48, 64), randn(64), randn(48, 64), randn(48, 64)),
    box_iou: lambda n: (boxes(40 * n), boxes(300)),
    normalize_image: lambda n: (
        torch.randint(256, (n, 64, 64, 3), dtype=torch.uint8),
        torch.rand(3),
        torch.rand(3) + 0.5,
    ),
}


class LayerNormLstm(nn.Module):
    """A custom recurrent cell in a loop: no engine has a hand-written kernel for it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ih = nn.Linear(width, 4 * width)
        self.hh = nn.Linear(width, 4 * width)
        self.norm = nn.LayerNorm(4 * width)

    def forward(self, steps: Tensor, h: Tensor, c: Tensor) -> Tensor:
        outputs = []
        for x in steps.unbind(0):
            h, c = lstm_gates(self.ih(x), self.norm(self.hh(h)), c)
            outputs.append(h)
        return torch.stack(outputs)


def mlp(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for fan_in, fan_out in pairwise(widths):
        layers += [nn.Linear(fan_in, fan_out), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class ForkedEnsemble(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.members = nn.ModuleList(mlp(64, 256, 128, 10) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        futures = [torch.jit.fork(member, x) for member in self.members]
        return torch.stack([torch.jit.wait(future) for future in futures]).mean(0).softmax(-1)


class Recommender(nn.Module):
    """Embedding look-ups, pairwise interaction and two MLPs, after DLRM."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(10_000, 32) for _ in range(12))
        self.bottom = mlp(13, 128, 32)
        self.top = mlp(32 + 13 * 13, 256, 64, 1)

    def forward(self, dense: Tensor, ids: Tensor) -> Tensor:
        x = self.bottom(dense)
        features = torch.stack([x] + [table(ids[:, i]) for i, table in enumerate(self.tables)], 1)
        pairs = features @ features.transpose(1, 2)
        return self.top(torch.cat((x, pairs.flatten(1)), 1)).sigmoid()


class Pretrained(nn.Module):
    """A Hugging Face architecture with one tensor in and one out."""

    def __init__(self, kind: str, **config: object) -> None:
        import transformers

        super().__init__()
        settings = transformers.AutoConfig.for_model(kind, use_cache=False, **config)
        self.model = transformers.AutoModel.from_config(settings)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.model(x).last_hidden_state
        return output


def minilm(tokens: int) -> Program:
    model = Pretrained(
        "bert", hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    return model, (torch.randint(30_000, (1, tokens)),)


def resnet18() -> Program:
    model = Pretrained(
        "resnet", layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512]
    )
    return model, (randn(1, 3, 224, 224),)


def mobilenet_v2() -> Program:
    model = Pretrained("mobilenet_v2", tf_padding=False)
    for layer in model.modules():  # the default initialisation decays every activation to zero
        if isinstance(layer, nn.Conv2d):
            # A larger gain amplifies rounding errors.
            nn.init.kaiming_normal_(layer.weight, a=0.75)
    return model, (randn(1, 3, 224, 224),)


def vit_tiny() -> Program:
    model = Pretrained("vit", hidden_size=192, num_attention_heads=3, intermediate_size=768)
    return model, (randn(1, 3, 224, 224),)


def tiny_transformer() -> Program:
    layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True, activation="gelu")
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False), (randn(1, 24, 64),)


def kernel(function: Callable[..., object], scale: int) -> Workload:
    return Workload("kernel", lambda: (Function(function), KERNEL_INPUTS[function](scale)))


WORKLOADS: dict[str, Workload] = {
    f"{function.__name__}/{size}": kernel(function, scale)
    for function in KERNEL_INPUTS
    for size, scale in (("small", 1), ("large", 64))
} | {
    "mlp": Workload("small", lambda: (mlp(128, 256, 256, 10), (randn(1, 128),))),
    "recommender": Workload(
        "small", lambda: (Recommender(), (randn(16, 13), torch.randint(10_000, (16, 12))))
    ),
    "layer_norm_lstm": Workload(
        "small",
        lambda: (LayerNormLstm(128), (randn(32, 1, 128), randn(1, 128), randn(1, 128))),
        scripted=True,
    ),
    "forked_ensemble": Workload(
        "small", lambda: (ForkedEnsemble(), (randn(8, 64),)), scripted=True
    ),
    "tiny_transformer": Workload("small", tiny_transformer),
    "minilm/16": Workload("model", lambda: minilm(16)),
    "minilm/128": Workload("model", lambda: minilm(128)),
    "distilgpt2/64": Workload(
        "model", lambda: (Pretrained("gpt2", n_layer=6), (torch.randint(50_000, (1, 64)),))
    ),
    "vit_tiny": Workload("model", vit_tiny),
    "resnet18": Workload("model", resnet18),
    "mobilenet_v2": Workload("model", mobilenet_v2),
}
