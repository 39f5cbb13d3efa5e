"""Classifies batches on Ray actors, each of which gets the module as a pickle."""

import tempfile
from pathlib import Path

import numpy as np
import ray
import torch

import fusejit

WORKERS, FEATURES = 2, 64


@ray.remote(num_cpus=1)
class Worker:
    """An actor keeps its module, and so compiles once. A task would unpickle it at each call."""

    def __init__(self, module: fusejit.Module) -> None:
        self.module = module
        module.prepare()

    def logits(self, batch: np.ndarray) -> np.ndarray:
        return self.module(batch)


def load(model: torch.nn.Module) -> fusejit.Module:
    shapes = [{0: torch.export.Dim("batch")}]
    program = torch.export.export(model, (torch.randn(8, FEATURES),), dynamic_shapes=shapes)
    with tempfile.TemporaryDirectory() as folder:
        torch.export.save(program, Path(folder, "model.pt2"))
        return fusejit.load(Path(folder, "model.pt2"), threads=1, strict=True)


def main() -> None:
    model = torch.nn.Sequential(
        torch.nn.Linear(FEATURES, 256), torch.nn.GELU(), torch.nn.Linear(256, 10)
    ).eval()
    module, rows = load(model), torch.randn(10_000, FEATURES)
    batches = np.array_split(rows.numpy(), 33)

    with ray.init(address="local", num_cpus=WORKERS, num_gpus=0, include_dashboard=False):
        shared = ray.put(module)
        workers = [Worker.remote(shared) for _ in range(WORKERS)]
        pending = [workers[i % WORKERS].logits.remote(batch) for i, batch in enumerate(batches)]
        logits = np.concatenate(ray.get(pending))

    np.testing.assert_allclose(logits, model(rows).detach(), atol=1e-5)
    print(f"{len(rows)} rows in {len(batches)} batches on {WORKERS} workers match PyTorch")


if __name__ == "__main__":
    main()
