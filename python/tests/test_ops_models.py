"""Composite ops as scripting and torch.export spell them, with sizes that change."""

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves as leaves

import fusejit
import harness
from op_harness import Program, cases
from workloads import Function

# x is a batch of images with 4 channels, and g a grid for them.
IMAGE_OPS = cases("""
    F.interpolate(x, scale_factor=2.0) | F.interpolate(x, scale_factor=1.5, mode='nearest-exact')
    F.interpolate(x, size=[5, 17], mode='bilinear') | F.interpolate(x, size=x.size(3) + 3)
    F.interpolate(x, scale_factor=[0.5, 2.0], mode='bicubic', align_corners=True)
    F.interpolate(x, size=[3, 4], mode='bicubic', antialias=True) | F.interpolate(x, 3, mode='area')
    F.interpolate(x.flatten(2), scale_factor=0.75, mode='linear', recompute_scale_factor=True)
    F.interpolate(x[None], scale_factor=2.0, mode='trilinear')
    F.grid_sample(x, g, align_corners=False) | F.grid_sample(x, g, 'bicubic', 'reflection', True)
    F.affine_grid(g[:, 0, :3].mT, x.size(), False) | F.pixel_unshuffle(F.pixel_shuffle(x, 2) + 1, 2)
    F.pad(x, [2, 3, 1, -1], 'reflect') | F.pad(x, [0, 3, 1, 2], 'replicate')
    x.roll([1, -9], [2, 3]) | F.pad(x, [2, 3, 1, 0], 'circular') | F.channel_shuffle(x, 2)
    F.local_response_norm(x, 3)
    F.fold(F.unfold(x, 3, padding=1, stride=2), x.shape[2:], 3, padding=1, stride=2)
    F.instance_norm(x) | F.group_norm(x, 2) | F.normalize(x) | F.cosine_similarity(x, x.flip(0))
    F.prelu(x, g[0, 0, :4, 0]) | F.selu(x) + F.celu(x) + F.softsign(x) + F.threshold(x, 0.1, 2.0)
    torch.einsum('bchw,bdhw->bcd', x, x) | torch.tensordot(x, x, dims=([2, 3], [2, 3]))
    torch.var_mean(x, [2, 3]) | x.flatten(2).topk(5) | x.argsort(-1) | x.cummax(2) | x.median(1)
    x.scatter_add(1, x.argsort(1), x) | x.take_along_dim(x.argsort(2), 2) | x[x > 0]
    x.diagonal(1, 2, 3) | torch.cdist(x[0], x[1]) | F.one_hot(x.argmax(1), 4)
    torch.linspace(0, 1, x.size(3)) + x | torch.meshgrid([x[0, 0, 0], x[0, 0, :, 0]], indexing='ij')
    torch.eye(x.size(2)) @ x
    F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], is_causal=True, enable_gqa=True)
    F.embedding_bag((x[0, 0] > 0).long(), x[1, 0]) | torch.bucketize(x, torch.arange(-2, 3) / 2)
    z = x.clone(); z[:, 1, ::2] = 1.0; z[:, :, 1] += x[:, :, 0]; z | x.unfold(3, 3, 2).sum(-1)
    torch.stft(x[0].flatten(1), 16, 4, window=torch.hann_window(16), return_complex=False)
""")
SIZES = [(7, 9), (8, 13), (11, 10)]


def images(height, width):
    return {"x": torch.randn(2, 4, height, width), "g": torch.rand(2, 3, 5, 2) * 2.4 - 1.2}


def assert_agrees(module, program, inputs):
    torch.testing.assert_close(
        leaves(module(*inputs)), leaves(program(*inputs)), rtol=2e-5, atol=2e-5
    )


@pytest.mark.parametrize("text", IMAGE_OPS)
def test_scripted(tmp_path, text):
    program = Program(text, images(*SIZES[0]))
    module = program.load(tmp_path, "scripted")
    for sizes in SIZES:
        assert_agrees(module, program.eager, images(*sizes).values())


@pytest.mark.parametrize("text", IMAGE_OPS)
def test_exported(tmp_path, text):
    program = Program(text, images(*SIZES[0]))
    model = Function(lambda *inputs: leaves(program.eager(*inputs)))
    dynamic = (({2: Dim.AUTO, 3: Dim.AUTO}, None),)
    plain = torch.export.export(model, program.inputs, dynamic_shapes=dynamic)
    # A decomposed stft passes through complex tensors.
    for exported in [plain] if "stft" in text else [plain, plain.run_decompositions()]:
        torch.export.save(exported, tmp_path / "model.pt2")
        module = fusejit.load(tmp_path / "model.pt2", verify=True)
        stays_dynamic = len(exported.range_constraints) >= 2
        for sizes in SIZES if stays_dynamic else SIZES[:1]:
            assert_agrees(module, program.eager, images(*sizes).values())


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 3, 2)),
        lambda: nn.InstanceNorm1d(4, affine=True, track_running_stats=True),
        lambda: nn.BatchNorm1d(4, track_running_stats=False),
        lambda: nn.Upsample(scale_factor=3, mode="linear"),
        lambda: nn.PReLU(4),
    ],
)
def test_layers(check, make):
    model = make()
    module = check(model, torch.randn(2, 4, 6))
    harness.assert_matches_eager(module, model, torch.randn(3, 4, 9))
