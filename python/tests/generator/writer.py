"""Writes a program line by line, running each line on every call's values to see that it works."""

import itertools
import math

import torch

from generator import rare_ops
from generator.data import FLAVOURS, LAYOUTS, Data
from generator.holes import LONG_SIZES, SIZES, Holes
from generator.program import LOCALS, Program, RaisedError, names_in, new_scope
from generator.settings import Settings
from generator.templates import FAMILIES
from op_harness import DTYPES, FLOATS

DTYPES_OF_KIND = {
    "any": [torch.float32] * 9 + [torch.int64, *DTYPES],
    "float": [torch.float32] * 8 + FLOATS,
    "integer": [dtype for dtype in DTYPES if dtype not in (*FLOATS, torch.bool)],
}
TRIES = 8
# The evaluator takes about a second for each ten million operations.
MOST_EVALUATED_ELEMENTS = 3000


class Writer:
    def __init__(self, rng):
        self.rng = rng
        self.most_elements = rng.choices([300, 3000, 30_000, 300_000], [35, 40, 19, 6])[0]
        self.calls = [self.draw_plain_arguments() for _ in range(rng.choice([1, 1, 1, 2, 2, 3]))]
        self.scopes = [new_scope() | call | {"a": call["a"].copy()} for call in self.calls]
        self.flavours = rng.choice([FLAVOURS, ["plain"], ["whole"], ["plain", "whole"]])
        # Each program favours a few families, so that they meet one another often.
        self.odds = [family.weight * rng.choice([0.3, 1, 1, 4]) for family in FAMILIES]
        self.tensors, self.values, self.counters, self.weights = [], [], [], []
        self.numbers = itertools.count()
        self.largest = 0

    def draw_plain_arguments(self):
        rng = self.rng
        return {
            "m": rng.randint(0, 3),
            "n": rng.randint(0, 3),
            "r": rng.choice([0.5, 0.25, 0.1, 0.75]),
            "flag": rng.random() < 0.5,
            "a": [rng.randint(0, 3) for _ in range(rng.randint(1, 3))],
            "text": rng.choice([" a,B  b,c", "a", "41"]),
        }

    def values_of(self, name):
        return [scope[name] for scope in self.scopes]

    def draw_shapes(self, rank):
        """One for each call. Some dimensions vary between them."""
        rng, shapes = self.rng, [[] for _ in self.calls]
        room = self.most_elements
        for _ in range(rank):
            fitting = [size for size in SIZES + LONG_SIZES if size <= room]
            sizes = [rng.choice(fitting) if rng.random() > 0.015 else 0 for _ in shapes]
            sizes = sizes if rng.random() < 0.45 else [sizes[0]] * len(sizes)
            place = rng.randint(0, len(shapes[0]))
            for shape, size in zip(shapes, sizes, strict=True):
                shape.insert(place, size)
            room //= max(*sizes, 1)
        return shapes

    def draw_image_shapes(self, rank):
        """Batch, channels and a picture with room for windows."""
        rng = self.rng
        channels = rng.choice([1, 3, 4, 8, 16, 17, 24, 32, 40, 48, 64, 100, 192, 200])
        side = round((self.most_elements / channels) ** (1 / (rank - 2)))
        shapes = [
            [rng.choice([1, 1, 2]), channels]
            + [rng.randint(1, min(max(side, 4), 40)) for _ in range(rank - 2)]
            for _ in self.calls
        ]
        return shapes if rng.random() < 0.6 else [shapes[0]] * len(shapes)

    def add_argument(self, descriptions):
        if any(math.prod(data.sizes) > 8 * max(self.most_elements, 9000) for data in descriptions):
            raise ValueError("too large")
        name = f"x{next(self.numbers)}"
        for call, scope, data in zip(self.calls, self.scopes, descriptions, strict=True):
            call[name], scope[name] = data, data.place()[0]
            self.largest = max(self.largest, scope[name].numel())
        return name

    def describe(self, dtype, shapes, values):
        rng = self.rng
        layouts = [rng.choice(LAYOUTS) for _ in shapes]
        layouts = layouts if rng.random() < 0.2 else [layouts[0]] * len(shapes)
        values = values or [rng.choice(self.flavours)] * len(shapes)
        return [
            Data(dtype, tuple(sizes), own, layout, rng.randrange(1000))
            for sizes, own, layout in zip(shapes, values, layouts, strict=True)
        ]

    def add_input(self, dtype, shapes):
        """A tensor that later lines may use too, and write to."""
        self.tensors.append(self.add_argument(self.describe(dtype, shapes, None)))
        return self.tensors[-1]

    def add_operand(self, dtype, shapes, values=None):
        """A tensor for one use. If it can be the same in all calls, it is often a weight."""
        described = self.describe(dtype, shapes, values)
        is_fixed = all(
            (d.sizes, d.values) == (described[0].sizes, described[0].values) for d in described
        )
        if not is_fixed or self.rng.random() < 0.4:
            return self.add_argument(described)
        self.weights.append(self.add_argument([described[0]] * len(described)))
        return self.weights[-1]

    def subject(self, kind="any", ranks=range(1, 5)):
        """A tensor for {x}: mostly the newest that fits."""
        dtypes = DTYPES_OF_KIND[kind]
        fitting = [
            name
            for name in self.tensors
            if all(x.dtype in dtypes and x.dim() in ranks for x in self.values_of(name))
        ]
        if fitting and self.rng.random() < 0.97:
            return fitting[-1] if self.rng.random() < 0.6 else self.rng.choice(fitting)
        rank = self.rng.choice([*ranks, *(rank for rank in (2, 2, 3) if rank in ranks)])
        shapes = self.draw_image_shapes(rank) if len(ranks) == 1 else self.draw_shapes(rank)
        return self.add_input(self.rng.choice(dtypes), shapes)

    def works(self, lines):
        code = compile("\n".join(lines), "<line>", "exec")
        for scope in self.scopes:
            try:
                exec(code, scope)
            except RaisedError:
                continue
            except Exception:
                return False
        return True

    def define(self, expression):
        """Lines that give a new variable the expression's value, if it has one in every call."""
        name = f"v{next(self.numbers)}"
        if not self.works(lines := [f"{name} = {expression}"]):
            return []
        values = self.values_of(name)
        if isinstance(values[0], torch.Tensor):
            largest = max(x.numel() for x in values)
            if largest > 8 * self.most_elements or values[0].dim() > 6:
                return []
            self.largest = max(self.largest, largest)
            self.tensors.append(name)
        else:
            self.values.append(name)
        return lines

    def simple_statement(self, rare_turn=None):
        for _ in range(TRIES):
            if rare_turn is None:
                family = self.rng.choices(FAMILIES, self.odds)[0]
                template = self.rng.choice(family.templates)
            else:
                family, template = rare_ops.TEMPLATES[rare_turn % len(rare_ops.TEMPLATES)]
            holes = Holes(self, self.subject(family.kind, family.ranks))
            try:
                text = template.format_map(holes)
            except (IndexError, ValueError):  # {x} lacks a dimension, or an operand is too large
                continue
            if not family.acts and (lines := self.define(text)):
                return lines
            if family.acts and self.works(lines := text.split("; ")):
                return lines
        return []

    def block(self, depth):
        """Its variables end with it, so it passes some on through those outside."""
        outside, values = list(self.tensors), list(self.values)
        lines = [x for _ in range(self.rng.randint(1, 3)) for x in self.statement(depth)]
        inside = [name for name in self.tensors if name not in outside]

        def forms(name):
            return [(x.dtype, x.shape) for x in self.values_of(name)]

        for name in inside:
            if like := [other for other in outside if forms(other) == forms(name)]:
                lines.append(f"{self.rng.choice(like)} = {name}")
            elif name.startswith("v"):
                lines.append(f"kept.append({name})")
        self.tensors = outside + [name for name in inside if name.startswith("x")]
        self.values = values
        return [f"    {line}" for line in lines or ["pass"]]

    def statement(self, depth):
        rng = self.rng
        kind = rng.random() / self.control_odds if depth < 2 else 1
        if kind >= 1:
            return self.simple_statement()
        condition = Holes(self, self.subject())["condition"]
        if kind < 0.4:
            lines = [f"if {condition}:", *self.block(depth + 1)]
            lines += ["else:", *self.block(depth + 1)] if rng.random() < 0.6 else []
        elif kind < 0.8:
            counter = f"i{depth}"
            trips = rng.choice(["2", "3", "10", "m", "len(c) % 4", "n + 8"])
            self.works([f"{counter} = 1"])
            self.counters.append(counter)
            lines = [f"for {counter} in range({trips}):", *self.block(depth + 1)]
            self.counters.pop()
        elif kind < 0.87:
            lines = self.loop_over_steps()
        elif self.counters:
            return [f"if {condition}:", f"    {rng.choice(['break', 'continue'])}"]
        else:
            return [f"if {condition}:", "    raise Exception('no')"] * (rng.random() < 0.3)
        return lines if depth > 0 or self.works(lines) else []

    def loop_over_steps(self):
        holes = Holes(self, self.subject("float", range(2, 4)))
        try:
            step = "    kept.append(F.linear({x}[step], {new:K, s[-1]}) * step)".format_map(holes)
        except ValueError:
            return ["pass"]
        return [f"for step in range(min({holes['x']}.size(0), 12)):", step]

    def write(self, opening=list):
        """`opening()` gives the first lines."""
        rng = self.rng
        self.control_odds = rng.choice([1e-9, 1e-9, 0.1, 0.35])
        first = rng.choices(FAMILIES, self.odds)[0]
        self.subject(first.kind, first.ranks)
        self.works(LOCALS.values())
        lines = opening()
        for _ in range(rng.choice([0, 1, 2]) if lines else rng.choice([1, 2, 3, 4, 5, 7, 10])):
            lines += self.statement(0)
        reads = names_in(line.split(" = ", 1)[-1] for line in lines)
        assigned = names_in(line.split(" = ")[0] for line in lines if " = " in line)
        results = [
            x for x in self.tensors if x in assigned and (x not in reads or rng.random() < 0.2)
        ]
        results += [x for x in self.tensors if x in reads and rng.random() < 0.1]
        results += self.tensors[-1:] * (self.tensors[-1] not in results) + self.values
        results += sorted(names_in(lines) & {"m", "n", "r", "flag", "a", *LOCALS})
        settings = Settings.draw(rng, self.largest <= MOST_EVALUATED_ELEMENTS)
        weights = () if settings.prints else tuple(self.weights)
        return Program(lines, results, self.calls, weights, self.dynamic(), settings)

    def dynamic(self):
        if self.rng.random() < 0.7:
            return {}
        return {
            name: [dim for dim in range(len(data.sizes)) if self.rng.random() < 0.5]
            for name, data in self.calls[0].items()
            if isinstance(data, Data)
        }
