"""PyTorch's own attention modules, scripted, with the fast paths that they take."""

import importlib

import pytest
import torch
from torch import nn

import fusejit
from accuracy import perturb
from harness import ROOT

PADDING = torch.arange(5) >= torch.tensor([[3], [4]])
GAPS = torch.tensor([[0, 1, 0, 0, 1], [0, 0, 0, 0, 0]]).bool()
CAUSAL = torch.ones(5, 5).triu(1).bool()
MASKS = [(None, None), (PADDING, None), (GAPS, None), (None, CAUSAL), (PADDING, CAUSAL)]


@pytest.fixture
def compare(load):
    def compare(program, calls):
        perturb(program)
        module = load(program, script=True)
        for inputs, named in calls:
            with torch.no_grad():
                expected = program(*inputs, **named)
            torch.testing.assert_close(module(*inputs, **named), expected, rtol=2e-5, atol=1e-5)
        return module

    return compare


@pytest.mark.parametrize("cross", [False, True])
@pytest.mark.parametrize("batch_first", [False, True])
def test_multi_head_attention(compare, batch_first, cross):
    query = torch.randn((2, 5, 16) if batch_first else (5, 2, 16))
    memory = torch.randn_like(query) if cross else query
    calls = [
        ((query, memory, memory), {"key_padding_mask": pad, "attn_mask": mask, "need_weights": w})
        for pad, mask in MASKS
        for w in (False, True)
    ]
    compare(nn.MultiheadAttention(16, 2, batch_first=batch_first), calls)


@pytest.mark.parametrize("options", [{}, {"norm_first": True, "activation": "gelu"}])
@pytest.mark.parametrize("stacked", [False, True])
def test_encoder(compare, stacked, options):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, **options)
    calls = [((torch.randn(2, 5, 16), mask, pad), {}) for pad, mask in MASKS]
    compare(
        nn.TransformerEncoder(layer, 2, enable_nested_tensor=not options) if stacked else layer,
        calls,
    )


def test_an_encoder_that_does_not_check_its_mask(compare):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    encoder, x = nn.TransformerEncoder(layer, 1, mask_check=False), torch.randn(2, 5, 16)
    module = compare(encoder, [((x, None, GAPS), {})])
    with pytest.raises(fusejit.Error, match="_nested_tensor_from_mask"):
        module(x, None, torch.ones(2, 5).bool())


def test_transformer(compare):
    inputs = torch.randn(2, 5, 16), torch.randn(2, 5, 16)
    masks = {
        "src_key_padding_mask": PADDING,
        "memory_key_padding_mask": PADDING,
        "tgt_mask": CAUSAL,
    }
    compare(nn.Transformer(16, 2, 1, 1, 32, batch_first=True), [(inputs, {}), (inputs, masks)])


def test_the_greedy_decoder_gives_pytorchs_tokens(load, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/greedy_decoder")
    example = importlib.import_module("decode")
    decoder = example.seeded_decoder()
    module = load(decoder, script=True)
    with torch.no_grad():
        expected = [decoder(prompt) for prompt in example.PROMPTS]
    assert [module(prompt) for prompt in example.PROMPTS] == expected
    assert any(tokens[-1] == decoder.end for tokens in expected)
