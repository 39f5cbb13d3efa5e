"""Fills the braces of one template."""

import math

import torch

from generator.templates import CONDITIONS
from op_harness import DTYPES, FLOATS

SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 13, 15, 16, 17, 24, 31, 32, 33, 48, 49, 63, 64, 65]
LONG_SIZES = [80, 96, 100, 127, 129, 192, 200, 257, 513, 700, 1030, 2100, 9000]


class Sized:
    """A hole that takes sizes, as in {new:K, s[-1]}. `s` is the shape of {x} in each call."""

    def __init__(self, holes, make):
        self.holes, self.make = holes, make

    def __format__(self, sizes):
        scopes = ({"s": x.shape, "prod": math.prod} for x in self.holes.subjects)
        return self.make([eval(f"({sizes})", scope, self.holes) for scope in scopes])


class Holes(dict):
    """A hole is the method of its name. It keeps its value throughout the template."""

    def __init__(self, writer, subject):
        super().__init__(x=subject)
        self.writer, self.rng = writer, writer.rng
        self.subjects = writer.values_of(subject)
        self.first = self.subjects[0]

    def __missing__(self, name):
        if not hasattr(self, f"_{name}"):
            raise KeyError(name)
        return self.setdefault(name, getattr(self, f"_{name}")())

    def _k(self):
        return self.rng.randint(1, 4)

    def _K(self):
        return self.rng.choice(LONG_SIZES[:8] if self.rng.random() < 0.15 else SIZES)

    def _d(self):
        rank = max(self.first.dim(), 1)
        return self.rng.randrange(-rank, rank)

    def _keep(self):
        return self.rng.random() < 0.5

    def _stride(self):
        return self.rng.choice([1, 1, 1, 2, 2, 3])

    _j, _L, _e, _flag, _dilation = _k, _K, _d, _keep, _stride

    def _pad(self):
        return self.rng.choice([0, 1, 1, 2])

    def _bit(self):
        return self.rng.randrange(2)

    def _offset(self):
        return self.rng.randint(-2, 3)

    def _place(self):
        return self.rng.choice([0, 1, -1, 2])

    def _dims(self):
        return self.rng.sample(range(self.first.dim()), self.rng.randint(1, self.first.dim()))

    def _order(self):
        return self.rng.sample(range(self.first.dim()), self.first.dim())

    def _shape(self):
        sizes = [f"{self['x']}.size({dim})" for dim in self._order()]
        return f"[{', '.join(sizes[1:])}{', ' * (len(sizes) > 1)}-1]"

    def _slices(self):
        forms = [":", ":", ":", "1:", ":-1", "::2", "1::3", "2:5", "-3:", ":1", "1:-1", "0", "-1"]
        return ", ".join(self.rng.choice(forms) for _ in range(self.first.dim()))

    def _number(self):
        return self.rng.choice(["0", "1", "2", "-3", "0.5", "-0.0", "1.0", "0.1", "-1.5", "100"])

    def _int(self):
        return self.rng.choice(["m", "n", "1", *self.writer.counters])

    def _list(self):
        return self.rng.choice("ac")

    def _dtype(self):
        return self.rng.choice(DTYPES)

    def _floating(self):
        return self.rng.choice(FLOATS)

    def _condition(self):
        if self.rng.random() < 0.65:
            return self.rng.choice(CONDITIONS).format_map(Holes(self.writer, self["x"]))
        forms = ["not ({})", "({}) and ({})", "({}) or ({})", "({}) == False", "True == ({})"]
        return self.rng.choice(forms).format(self._condition(), self._condition())

    def _short(self):
        """{x}, unless the scores of its rows against one another would be very many."""
        if any(math.prod(x.shape[:-1]) * x.size(-2) > 2_000_000 for x in self.subjects):
            raise ValueError("too large")
        return self["x"]

    def _same(self):
        """A tensor of the dtype and the sizes of {x}."""
        shapes = [x.shape for x in self.subjects]
        return self.partner(self.first.dtype, shapes, lambda a, b: a == b)

    def _mask(self):
        return self.partner(torch.bool, [x.shape for x in self.subjects], broadcasts_to)

    def _y(self):
        """A tensor that broadcasts with {x}."""
        skipped = self.rng.choice([0, 0, 1, 2])
        ones = [self.rng.random() < 0.3 for _ in self.first.shape]
        shapes = [
            [1 if one else size for size, one in zip(x.shape, ones, strict=True)][skipped:]
            for x in self.subjects
        ]
        return self.partner(None, shapes, lambda a, b: broadcasts_to(a, b) or broadcasts_to(b, a))

    def _divisor(self):
        """Neither 0 nor -1, on which PyTorch may trap."""
        return f"(({self['same']} & -4) + 1)"

    def _new(self):
        """A new input or weight with the dtype of {x}."""
        return Sized(self, lambda shapes: self.writer.add_operand(self.first.dtype, shapes))

    def _kernel(self):
        """Like {new}, but finite. PyTorch's kernels disagree on whether padding is multiplied."""
        flavours = [self.rng.choice(["plain", "whole"])] * len(self.subjects)
        return Sized(
            self, lambda shapes: self.writer.add_operand(self.first.dtype, shapes, flavours)
        )

    def _positions(self):
        """A new tensor of ints. The first number is their bound, and the rest are its sizes."""

        def make(numbers):
            bounds, shapes = [n[0] for n in numbers], [n[1:] for n in numbers]
            return self.writer.add_operand(torch.int64, shapes, bounds)

        return Sized(self, make)

    def partner(self, dtype, shapes, fits):
        """A variable whose shape fits that of {x}, or else a new input of `shapes`."""
        found = [
            name
            for name in self.writer.tensors
            if (values := self.writer.values_of(name))[0].dtype == (dtype or values[0].dtype)
            if all(fits(y.shape, x.shape) for y, x in zip(values, self.subjects, strict=True))
            if name != self["x"] or self.rng.random() < 0.2
        ]
        if found and self.rng.random() < 0.85:
            return self.rng.choice(found)
        usual = self.first.dtype if self.rng.random() < 0.7 else self.rng.choice(DTYPES)
        return self.writer.add_input(dtype or usual, shapes)


def broadcasts_to(shape, whole):
    pairs = zip(reversed(shape), reversed(whole), strict=False)
    return len(shape) <= len(whole) and all(size in (1, full) for size, full in pairs)
