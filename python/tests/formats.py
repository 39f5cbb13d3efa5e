"""Saves a PyTorch model in each format that fusejit loads."""

import torch

import harness

FORMATS = ["pt", "pt2", "onnx", "legacy.onnx"]


@torch.no_grad()
def save_as(folder, suffix, model, inputs, dynamic=None):
    """`dynamic` lists, for each input, the dimensions that may vary."""
    path = folder / f"model.{suffix}"
    model.eval()
    dynamic = dynamic or [[] for _ in inputs]
    shapes = torch.export.ShapesCollection()
    for tensor, dims in zip(inputs, dynamic, strict=True):
        shapes[tensor] = dict.fromkeys(dims, torch.export.Dim.DYNAMIC)
    if suffix == "pt":
        harness.save(path, model, *inputs)
    elif suffix == "legacy.onnx":
        axes = {f"input{index}": dims for index, dims in enumerate(dynamic)}
        torch.onnx.export(
            model, inputs, path, dynamo=False, input_names=list(axes), dynamic_axes=axes
        )
    else:
        program = torch.export.export(model, inputs, dynamic_shapes=shapes)
        if suffix == "pt2":
            torch.export.save(program, path)
        else:
            torch.onnx.export(program, f=path, verbose=False)
    return path
