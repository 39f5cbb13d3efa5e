"""A scripted greedy decoder. Its loop, its key-value cache and its early exit run in fusejit."""

import tempfile
from pathlib import Path

import torch
from torch import Tensor, nn

import fusejit

PROMPTS = [[5, 9, 2], [17], [3, 3, 21, 8]]


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor, cache: Tensor, position: int) -> Tensor:
        """`cache` is [key or value, head, position, feature], and gains this position."""
        projected = self.project(x).view(3, self.heads, -1)
        cache[:, :, position] = projected[1:]
        seen = cache[:, :, : position + 1]
        query = projected[0].unsqueeze(1)
        attended = nn.functional.scaled_dot_product_attention(query, seen[0], seen[1])
        x = x + self.mix(attended.flatten())
        x = x + self.mlp(x)
        return x


class Decoder(nn.Module):
    def __init__(self, vocabulary: int, width: int, heads: int, length: int, end: int) -> None:
        super().__init__()
        self.length = length
        self.end = end
        self.words = nn.Parameter(torch.randn(vocabulary, width))
        self.positions = nn.Parameter(torch.randn(length, width))
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(2))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, vocabulary))
        self.cache_shape = [len(self.blocks), 2, heads, length, width // heads]

    def forward(self, prompt: list[int]) -> list[int]:
        tokens = prompt.copy()
        cache = torch.zeros(self.cache_shape)
        for position in range(self.length - 1):
            x = self.words[tokens[position]] + self.positions[position]
            for layer, block in enumerate(self.blocks):
                x = block(x, cache[layer], position)
            if position + 1 == len(tokens):
                tokens.append(int(self.head(x).argmax()))
                if tokens[-1] == self.end:
                    break
        return tokens


def seeded_decoder() -> Decoder:
    torch.manual_seed(0)
    return Decoder(vocabulary=24, width=64, heads=4, length=48, end=21).eval()


def main() -> None:
    decoder = seeded_decoder()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "decoder.pt"
        torch.jit.save(torch.jit.script(decoder), path)
        module = fusejit.load(path)
    for prompt in PROMPTS:
        tokens = module(prompt)
        with torch.no_grad():
            if tokens != decoder(prompt):
                raise SystemExit(f"the tokens for {prompt} differ from PyTorch's")
        print(prompt, "->", tokens[len(prompt) :])
    print("PyTorch gives the same tokens.")


if __name__ == "__main__":
    main()
