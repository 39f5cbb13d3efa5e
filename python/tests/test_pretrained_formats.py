"""Real models with their real weights, from every format that PyTorch exports."""

import functools
import importlib.metadata
import math

import pytest
import torch
import transformers
from torch import nn

import fusejit
from formats import FORMATS, save_as

pytestmark = pytest.mark.pretrained
MAX_ERROR = 1e-4  # of the largest magnitude in the reference


class Adapter(nn.Module):
    """Gives a model's named inputs and outputs positions."""

    def __init__(self, model, inputs, outputs, **options):
        super().__init__()
        self.model, self.inputs, self.outputs, self.options = model, inputs, outputs, options

    def forward(self, *tensors):
        result = self.model(**dict(zip(self.inputs, tensors, strict=True)), **self.options)
        return tuple(result[name] for name in self.outputs)


def assert_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=MAX_ERROR * theirs.abs().max().item())


def images(batch, height=224, width=224):
    return torch.randn(batch, 3, height, width)


def tokens(batch, length):
    return torch.randint(1000, 20_000, (batch, length))


def resnet18():
    import timm

    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True)
    return model, (images(2),), [[0, 2, 3]], (images(3, 160, 200),)


def classifier(name):
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    return Adapter(model, ["pixel_values"], ["logits"]), (images(2),), [[0]], (images(3),)


def t5():
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
    names = ["input_ids", "attention_mask", "decoder_input_ids"]

    def inputs(batch, source, target):
        mask = torch.ones(batch, source, dtype=torch.int64)
        mask[0, source // 2 :] = 0
        return tokens(batch, source), mask, tokens(batch, target)

    adapter = Adapter(model, names, ["logits"], use_cache=False)
    return adapter, inputs(2, 9, 5), [[0, 1]] * 3, inputs(3, 21, 7)


def whisper():
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")
    adapter = Adapter(model, ["input_features", "decoder_input_ids"], ["logits"], use_cache=False)
    example, other = ((torch.randn(1, 80, 3000), tokens(1, length)) for length in (4, 11))
    return adapter, example, [[], [1]], other


def detr():
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    adapter = Adapter(model, ["pixel_values"], ["logits", "pred_boxes"])
    return adapter, (images(1, 320, 416),), None, (images(1, 320, 416),)


MODELS = {
    "resnet18": resnet18,
    "resnet50": functools.partial(classifier, "microsoft/resnet-50"),
    "vit": functools.partial(classifier, "google/vit-base-patch16-224"),
    "t5": t5,
    "whisper": whisper,
    "detr": detr,
}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_model(tmp_path, name, suffix):
    if (name, suffix) == ("whisper", "legacy.onnx"):
        pytest.skip("the older exporter lacks aten::diff")
    model, example, dynamic, other = MODELS[name]()
    module = fusejit.load(save_as(tmp_path, suffix, model, example, dynamic), verify=True)
    for inputs in (example, other):
        actual, expected = (
            result if isinstance(result, tuple) else (result,)
            for result in (module(*inputs), model(*inputs))
        )
        assert_close(actual, expected)


class Decoder(nn.Module):
    """One step of generation. The cache goes in and out as each layer's keys and values."""

    def __init__(self):
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

    def forward(self, ids, mask, *past):
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    def inputs(self, ids, cached):
        config = self.model.config
        shape = (1, config.n_head, cached, config.n_embd // config.n_head)
        mask = torch.ones(1, cached + ids.shape[1], dtype=torch.int64)
        return ids, mask, *(torch.randn(shape) for _ in range(2 * config.n_layer))


@pytest.mark.parametrize("suffix", FORMATS)
@torch.no_grad()
def test_generation_with_a_cache(tmp_path, suffix):
    decoder = Decoder()
    example = decoder.inputs(tokens(1, 3), 5)
    dynamic = [[1], [1]] + [[2]] * (len(example) - 2)
    module = fusejit.load(save_as(tmp_path, suffix, decoder, example, dynamic), verify=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    text = tokenizer("The ferry leaves at dawn, and", return_tensors="pt").input_ids
    expected = decoder.model.generate(text, max_new_tokens=20, do_sample=False, pad_token_id=0)
    step, _, *cache = decoder.inputs(text, 0)
    while text.shape[1] < expected.shape[1]:
        logits, *cache = module(step, torch.ones_like(text), *cache)
        step = logits[:, -1:].argmax(-1)
        text = torch.cat((text, step), 1)
    assert tokenizer.decode(text[0]) == tokenizer.decode(expected[0])
    assert_close([logits[:, -1]], [decoder.model(text[:, :-1]).logits[:, -1]])


@pytest.mark.parametrize(("rate", "chunk"), [(16_000, 512), (8000, 256)])
@torch.no_grad()
def test_voice_activity_is_streamed(rate, chunk):
    path = importlib.metadata.distribution("silero-vad").locate_file(
        "silero_vad/data/silero_vad.jit"
    )
    module, reference = fusejit.load(path, verify=True), torch.jit.load(path)
    time = torch.arange(40 * chunk) / rate
    # A vowel-like tone that swells and fades, over noise.
    voice = sum(torch.sin(2 * math.pi * 130 * k * time) / k for k in range(1, 20))
    audio = 0.2 * voice * torch.sin(2 * math.pi * 2 * time).relu() + 0.01 * torch.randn(len(time))
    for _ in range(2):
        actual, expected = (
            torch.cat([model(piece, rate) for piece in audio.split(chunk)])
            for model in (module, reference)
        )
        assert_close([actual], [expected])
        module.method("reset_states")()
        reference.reset_states()
