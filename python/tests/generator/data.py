"""Descriptions of input tensors, which print as source and can be laid out in any memory."""

import dataclasses
import math
import random

import numpy
import torch

LAYOUTS = ["dense"] * 6 + ["permuted", "permuted", "channels_last", "gaps", "expanded"]
FLAVOURS = ["plain", "plain", "whole", "whole", "special"]
SPECIAL_FLOATS = [math.nan, math.inf, -math.inf, 0.0, -0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1e-40]


@dataclasses.dataclass(frozen=True)
class Data:
    """`values` is a flavour, the bound of positions, or the elements themselves."""

    dtype: torch.dtype
    sizes: tuple[int, ...]
    values: str | int | list
    layout: str = "dense"
    seed: int = 0

    def elements(self):
        if isinstance(self.values, list):
            return torch.tensor(self.values, dtype=self.dtype).reshape(self.sizes)
        rng = numpy.random.default_rng(self.seed)
        count = math.prod(self.sizes)
        if isinstance(self.values, int):
            drawn = rng.integers(0, max(self.values, 1), count)
        elif self.dtype == torch.bool:
            drawn = rng.integers(0, 2, count)
        elif self.dtype.is_floating_point and self.values != "whole":
            drawn = rng.standard_normal(count) * 2
        else:
            reach = 4 if self.values == "whole" else 100
            drawn = rng.integers(-reach * self.dtype.is_signed, reach + 1, count)
        if self.values == "whole" and self.dtype.is_floating_point:
            drawn = drawn * rng.choice([-1.0, 1.0], count)  # zeros of both signs
        if self.values == "special" and self.dtype != torch.bool:
            chosen = rng.random(count) < rng.choice([0.02, 0.3])
            drawn = numpy.where(chosen, rng.choice(special_values(self.dtype), count), drawn)
        return torch.from_numpy(drawn).to(self.dtype).reshape(self.sizes)

    def place(self, allocate=lambda size: numpy.empty(size, numpy.uint8)):
        """The tensor, and all of its storage. `allocate` gives an array of so many bytes."""
        strides = strides_of(self.sizes, self.layout, random.Random(self.seed))
        return lay_out(self.elements(), strides, allocate)


def special_values(dtype):
    if dtype.is_floating_point:
        return SPECIAL_FLOATS
    limits = torch.iinfo(dtype)
    return [limits.min, limits.min + 1, limits.max, limits.max - 1, 0, 1, -dtype.is_signed]


def strides_of(sizes, layout, rng):
    order = list(range(len(sizes)))
    if layout == "channels_last" and len(sizes) > 2:
        order.append(order.pop(1))
    elif layout == "permuted" or (layout == "gaps" and rng.random() < 0.3):
        rng.shuffle(order)
    strides, step = [0] * len(sizes), rng.choice([1, 2, 3]) if layout == "gaps" else 1
    for dim in reversed(order):
        if layout != "expanded" or rng.random() < 0.5:
            strides[dim] = step
            step = step * max(sizes[dim], 1) + (rng.randrange(4) if layout == "gaps" else 0)
    return strides


def lay_out(elements, strides, allocate):
    """The storage runs from the first element to the last, so both touch the ends of the memory."""
    sizes = elements.shape
    if elements.numel() == 0:
        return elements.new_empty_strided(sizes, strides), elements.flatten()
    span = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    storage = torch.from_numpy(allocate(span * elements.itemsize)).view(elements.dtype).fill_(77)
    distinct = [size if stride else 1 for size, stride in zip(sizes, strides, strict=True)]
    storage.as_strided(distinct, strides).copy_(elements[tuple(map(slice, distinct))])
    return storage.as_strided(sizes, strides), storage
