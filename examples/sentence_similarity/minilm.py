"""all-MiniLM-L6-v2 as one PyTorch module, from tokens to sentence embeddings."""

import warnings
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerBase

NAME = "sentence-transformers/all-MiniLM-L6-v2"


class Embedder(nn.Module):
    """Averages the encoder's output over each sentence's tokens, and scales it to length one."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(NAME)
        self.eval().requires_grad_(False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        hidden = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        mask = attention_mask.unsqueeze(-1).to(hidden.dtype)
        mean = (hidden * mask).sum(1) / mask.sum(1).clamp(min=1e-9)
        return nn.functional.normalize(mean, dim=1)


@cache
def tokenizer() -> PreTrainedTokenizerBase:
    return AutoTokenizer.from_pretrained(NAME)


def tokenize(sentences: list[str]) -> dict[str, Tensor]:
    """Embedder's inputs in order, padded to the longest sentence."""
    batch = tokenizer()(sentences, padding=True, truncation=True, return_tensors="pt")
    return {name: batch[name] for name in ("input_ids", "attention_mask")}


def save_trace(embedder: Embedder, path: Path) -> None:
    # A trace keeps only the path that it took, so the example must be a batch with padding.
    example = tokenize(["A short one.", "This sentence is longer, so the other is padded."])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        warnings.filterwarnings("ignore", "`torch.jit")  # its deprecation
        torch.jit.trace(embedder, tuple(example.values())).save(path)
