"""Export models with a dynamic batch, and time them from C++ beside ONNX Runtime's C API."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from workloads import WORKLOADS

BATCHES = 1, 8, 32


def main(program: str) -> None:
    (library,) = (Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*")
    for name in ("mlp", "tiny_transformer", "minilm/16"):
        model, (example,) = WORKLOADS[name].build()
        batches = [torch.cat([example] * size) for size in BATCHES]
        with tempfile.TemporaryDirectory() as scratch:
            path, *files = (
                Path(scratch, file) for file in ["m.onnx", *map("{}.npy".format, BATCHES)]
            )
            shapes = [{0: "batch"}]
            torch.onnx.export(
                model.eval(), (batches[1],), path, dynamic_shapes=shapes, verbose=False
            )
            for file, batch in zip(files, batches, strict=True):
                np.save(file, batch.numpy())
            print(name, flush=True)
            subprocess.run([program, library, path, *files], check=True)


if __name__ == "__main__":
    main(sys.argv[1])
