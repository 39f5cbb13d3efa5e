"""Checks an engine's result against the same program in float64."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

MAX_ERROR = 1e-4  # relative to the largest expected magnitude


class WrongResultError(Exception):
    pass


@torch.no_grad()
def perturb(module: nn.Module) -> None:
    """Default initialisation leaves zero biases and identity norms, which hide wrong fusions."""
    for tensor in module.state_dict().values():
        if tensor.is_floating_point():
            noise = torch.rand_like(tensor) * 0.1
            tensor.add_(noise if tensor.dim() == 1 else tensor * noise)


def as_tensors(result: Any) -> list[Tensor]:
    values = result if isinstance(result, (tuple, list)) else [result]
    return [torch.from_dlpack(value) for value in values]


@torch.no_grad()
def checked_error(
    result: Any, module: nn.Module, inputs: Sequence[Tensor], *, strict_layout: bool
) -> float:
    """Return the relative error of `result`, or raise WrongResultError."""
    wide_inputs = [x.double() if x.is_floating_point() else x for x in inputs]
    expected = as_tensors(copy.deepcopy(module).double()(*wide_inputs))
    errors = []
    for got, want in zip(as_tensors(result), expected, strict=True):
        if got.shape != want.shape or got.dtype != torch.float32:
            raise WrongResultError(f"{got.dtype} of shape {tuple(got.shape)}")
        if strict_layout and want.is_contiguous() and not got.is_contiguous():
            raise WrongResultError("PyTorch's output is contiguous, this one is not")
        errors.append((got - want).abs().max() / want.abs().max())
    error = float(torch.stack(errors).max())
    if not error <= MAX_ERROR:  # true for NaN too
        raise WrongResultError(f"relative error {error:.2g}")
    return error
