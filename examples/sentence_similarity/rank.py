"""Rank sentences by their similarity to the first, with all-MiniLM-L6-v2 running in fusejit."""

import argparse
from pathlib import Path

from safetensors.torch import save_file

import fusejit
from minilm import Embedder, save_trace, tokenize

SENTENCES = [
    "How do I make my program run faster?",
    "The soup needs a little more salt.",
    "A profiler shows where the code spends its time.",
    "She ran the marathon in under three hours.",
    "Compilers speed up software by removing needless work.",
    "It rained all weekend.",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--folder", type=Path, required=True, help="for the model and the tokens")
    args = parser.parse_args()

    model = args.folder / "minilm.pt"
    if not model.exists():
        args.folder.mkdir(parents=True, exist_ok=True)
        unfinished = model.with_suffix(".tmp")
        save_trace(Embedder(), unfinished)
        unfinished.rename(model)
    tokens = tokenize(args.sentences)
    save_file(tokens, args.folder / "tokens.safetensors")  # for the C++ program

    embeddings = fusejit.load(model)(*tokens.values())

    query, *candidates = args.sentences
    similarities = (embeddings[1:] @ embeddings[0]).tolist()
    print(query)
    for similarity, sentence in sorted(zip(similarities, candidates, strict=True), reverse=True):
        print(f"{similarity:7.3f}  {sentence}")


if __name__ == "__main__":
    main()
