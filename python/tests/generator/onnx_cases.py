"""ONNX's node tests and the contrib ops' cases, with strides, weights and symbols drawn anew."""

import dataclasses
import functools
import random
import re

import numpy
import onnx
import torch
from onnx import numpy_helper

import fusejit
from generator.data import LAYOUTS, lay_out, strides_of
from generator.settings import Settings


@functools.cache
def known_cases():
    """By name: the model, its inputs, its outputs and two tolerances. This takes seconds."""
    import test_onnx_nodes as nodes
    import test_onnx_ops as ops
    from onnx_harness import session_of

    cases = {}
    for name, model, data_sets, rtol, atol in nodes.CASES:
        is_disputed = any(re.fullmatch(f"test_{pattern}", name) for pattern in nodes.DISPUTED)
        if not is_disputed and not nodes.UNSUPPORTED_OPS & {n.op_type for n in model.graph.node}:
            cases[name] = model, *(nodes.as_array(list(side)) for side in data_sets[0]), rtol, atol
    for number, case in enumerate(ops.OLD_FORMS + ops.FUSED + ops.QUANTISED):
        model, inputs = case.values
        named = {value.name: x for value, x in zip(model.graph.input, inputs, strict=True)}
        cases[f"{case.id}-{number}"] = model, inputs, session_of(model).run(None, named), 1e-5, 1e-5
    return cases


@functools.cache
def names_by_op():
    """So that an op with one case comes up as often as one with a hundred."""
    names = {}
    for name, (model, *_) in known_cases().items():
        for op in sorted({(node.domain, node.op_type) for node in model.graph.node}):
            if len(model.graph.node) <= 3 or op[1] == model.graph.node[-1].op_type:
                names.setdefault(op, []).append(name)
    return list(names.values())


@dataclasses.dataclass(frozen=True)
class OnnxCase:
    name: str
    seed: int
    settings: Settings

    @classmethod
    def draw(cls, rng, turn):
        name = rng.choice(names_by_op()[turn % len(names_by_op())])
        largest = max((numpy.size(x) for x in known_cases()[name][1] if is_array(x)), default=0)
        return cls(name, rng.randrange(1000), Settings.draw(rng, largest < 3000))

    def check(self, tally):
        from test_onnx_nodes import assert_matches

        rng = random.Random(self.seed)
        original, given, expected, rtol, atol = known_cases()[self.name]
        model = onnx.ModelProto.FromString(original.SerializeToString())
        inputs, dynamic = [], {}
        for declared, value in zip(original.graph.input, given, strict=True):
            if is_array(value) and rng.random() < 0.25:
                if rng.random() < 0.8:  # or else it is an input with a default
                    model.graph.input.remove(declared)
                model.graph.initializer.append(numpy_helper.from_array(value, declared.name))
                continue
            inputs.append(value)
            if is_array(value) and rng.random() < 0.4:
                dynamic[declared.name] = [dim for dim in range(value.ndim) if rng.random() < 0.6]
                kept = next(x for x in model.graph.input if x.name == declared.name)
                for dim, size in enumerate(kept.type.tensor_type.shape.dim):
                    if dim in dynamic[declared.name]:
                        size.Clear()
        for mode in self.settings.modes:
            try:
                module, testing = self.settings.load(model.SerializeToString(), mode, dynamic)
                results = module(*(placed(x, rng, testing.allocate) for x in inputs))
                assert_matches([results] if len(expected) == 1 else results, expected, rtol, atol)
            except (fusejit.Error, AssertionError) as error:
                return f"{mode} onnx: {' '.join(str(error).split())}"
            tally[f"calls compared, {mode}"] += 1
            tally.reached |= testing.reached()
        return None

    def __str__(self):
        return (
            "from generator.campaign import Tally\n"
            "from generator.onnx_cases import OnnxCase, Settings\n\n"
            f"print({self!r}.check(Tally()))\n"
        )


def is_array(value):
    return isinstance(value, numpy.ndarray)


def placed(value, rng, allocate):
    if not is_array(value):
        return value
    layout = rng.choice([layout for layout in LAYOUTS if layout != "expanded"])
    elements = torch.from_numpy(value.copy())
    return lay_out(elements, strides_of(value.shape, layout, rng), allocate)[0].numpy()
