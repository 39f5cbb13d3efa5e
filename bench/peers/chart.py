"""Draw fusejit's speed over the fastest peer, from the rows that `compare.py --out` wrote."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

from compare import Row, fastest_peers


def draw(rows: list[Row], engine: str, path: Path) -> None:
    ours = [row for row in rows if row["engine"] == engine and "us" in row]
    names = list(dict.fromkeys(row["workload"] for row in ours))
    counts = sorted({row["threads"] for row in ours})
    height = 0.8 / len(counts)
    # Text stays text, and equal figures give an equal file.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fusejit", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7, 0.3 * len(names) + 1), layout="constrained")
    for position, threads in enumerate(counts):
        best = fastest_peers([row for row in rows if row["threads"] == threads])
        own = [row for row in ours if row["threads"] == threads]
        bars = axes.barh(
            [names.index(row["workload"]) + (position + 0.5) * height - 0.4 for row in own],
            [best[row["workload"]] / row["us"] for row in own],
            height,
            label=f"{threads} thread{'s' * (threads > 1)}",
        )
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="Speed over the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("chart", type=Path, help="an .svg or .png file")
    parser.add_argument("--engine", default="fusejit_pt")
    args = parser.parse_args()
    draw(list(map(json.loads, args.rows.read_text().splitlines())), args.engine, args.chart)


if __name__ == "__main__":
    main()
