"""all-MiniLM-L6-v2 with its real weights, on padded batches that it was not traced with."""

import numpy as np
import pytest
from safetensors.torch import save_file

import fusejit
from harness import ROOT, run_python
from minilm import Embedder, save_trace, tokenize

pytestmark = pytest.mark.pretrained

SENTENCES = [
    "The ferry leaves at dawn.",
    "No.",
    "Bees find their way home by the angle of the sun, even when clouds hide most of the sky.",
    "Wie spät ist es?",
    "A compiler that fuses operations keeps intermediate values in registers. " * 9,
    "Two plus two is four.",
    "Please close the window before the storm arrives.",
]
BATCHES = [SENTENCES[:3], SENTENCES[1:6], SENTENCES[5:], SENTENCES, SENTENCES[:2] * 2]


@pytest.fixture(scope="module")
def embedder():
    return Embedder()


@pytest.fixture(scope="module")
def model(embedder, tmp_path_factory):
    path = tmp_path_factory.mktemp("pretrained") / "minilm.pt"
    save_trace(embedder, path)
    return path


def assert_matches(embeddings, embedder, tokens):
    expected = embedder(**tokens).numpy()
    np.testing.assert_allclose(embeddings, expected, rtol=0, atol=1e-4, strict=True)


def test_one_symbolic_plan_serves_every_batch_from_python(model, embedder):
    module = fusejit.load(model, verify=True)
    for batch in BATCHES:
        tokens = tokenize(batch)
        assert not tokens["attention_mask"].all()
        assert_matches(module(*(x.numpy() for x in tokens.values())), embedder, tokens)
    assert module.stats()["compiles"] == 2  # the first batch's plan, and the symbolic one

    tokens = tokenize(SENTENCES[:1])
    assert_matches(module(*tokens.values()).numpy(), embedder, tokens)


@pytest.mark.parametrize("batch", BATCHES[:2], ids=len)
def test_the_command_line_and_cpp(cli, tmp_path, model, embedder, batch):
    tokens = tokenize(batch)
    save_file(tokens, tmp_path / "tokens.safetensors")
    cli("run", model, "tokens.safetensors", "--output", "cli.npy")
    cli(model, "tokens.safetensors", "cpp.npy", program="embed")
    for name in ("cli.npy", "cpp.npy"):
        assert_matches(np.load(tmp_path / name), embedder, tokens)


def test_the_example_ranks_by_meaning(model):
    sentences = ["A dog barks.", "Interest rates rose again.", "The puppy is making noise."]
    printed = run_python(
        ROOT / "examples/sentence_similarity/rank.py", "--folder", model.parent, *sentences
    )
    assert printed.index(sentences[2]) < printed.index(sentences[1])
