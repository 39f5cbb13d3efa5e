"""Lines that make one of the aten calls behind a sample of PyTorch's op_db."""

import contextlib
import functools
import math

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from aten_calls import functional_name, is_representable, is_supported
from op_harness import DTYPES

MOST_ELEMENTS = 5000
# Each gives its operand's elements again, from a producer that the op may fuse with.
PRODUCERS = [
    "{}",
    "{}",
    "{}",
    "{}.clone()",
    "{}.unsqueeze(0).flip(0)[0]",
    "torch.stack([{0}, {0}])[1]",
]
# PyTorch leaves the other results of these open.
FIRST_RESULT_ONLY = {"kthvalue", "mode", "median", "nanmedian", "topk", "embedding_bag"}
UNSPECIFIED = {"resize", "as_strided", "as_strided_copy", "as_strided_scatter"}


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        leaves = pytree.tree_leaves((args, kwargs or {}))
        is_small = all(x.numel() <= MOST_ELEMENTS for x in leaves if isinstance(x, torch.Tensor))
        is_pure = is_supported(op) and not op._schema.is_mutable
        if is_pure and is_small and all(map(is_representable, leaves)):
            self.calls.append((op, args, kwargs or {}))
        return op(*args, **(kwargs or {}))


@functools.cache
def entries():
    from test_op_db import ENTRIES  # takes seconds

    return ENTRIES


@functools.cache
def samples_of(number, dtype):
    torch.manual_seed(number)
    return list(entries()[number].sample_inputs("cpu", dtype))


def draw_call(rng, turn):
    from test_op_db import own_names
    from test_ops_overloads import CALLS, parse

    number = turn % (len(entries()) + len(CALLS))
    if number >= len(entries()):
        torch.manual_seed(rng.randrange(1000))
        call = parse(CALLS[number - len(entries())])
        return call if call[0] is not torch.ops.aten.view.dtype else None  # not in TorchScript
    entry = entries()[number]
    dtypes = [x for x in [torch.float32] * 10 + DTYPES if entry.supports_dtype(x, "cpu")]
    if not (samples := samples_of(number, rng.choice(dtypes))):
        return None
    sample = rng.choice(samples)
    function = rng.choice([entry, *entry.aliases]).op
    # Composite ops stay whole in inference mode.
    mode = rng.choice([torch.inference_mode, torch.inference_mode, torch.no_grad])
    subject = pytree.tree_map_only(torch.Tensor, torch.clone, sample.input)
    with mode(), Recorder() as recorder, contextlib.suppress(RuntimeError, IndexError, TypeError):
        function(subject, *sample.args, **sample.kwargs)
    named = [call for call in recorder.calls if call[0]._opname in own_names(entry)]
    return rng.choice(named * 3 + recorder.calls) if recorder.calls else None


def spell(writer, value, declared, is_subject=False):
    """Source for one argument, whose type in the schema is `declared`."""
    if isinstance(value, torch.Tensor):
        count, rng = len(writer.calls), writer.rng
        redraws = is_subject and value.is_floating_point() and rng.random() < 0.4
        values = None if redraws else [value.flatten().tolist()] * count
        name = writer.add_operand(value.dtype, [value.shape] * count, values)
        return rng.choice(PRODUCERS).format(name)
    if isinstance(value, list | tuple):
        items = f"[{', '.join(spell(writer, item, declared) for item in value)}]"
        declared = declared.getElementType() if declared.kind() == "OptionalType" else declared
        if not value or "Optional" in declared.annotation_str:
            return f"torch.jit.annotate({declared.annotation_str}, {items})"
        return items
    if isinstance(value, torch.device):
        return "torch.device('cpu')"
    is_special = isinstance(value, float) and not math.isfinite(value)
    return f"float('{value}')" if is_special else repr(value)


def lines_for(writer, turn):
    if not (call := draw_call(writer.rng, turn)):
        return []
    op, args, kwargs = call
    name = functional_name(op._opname)
    if name in UNSPECIFIED:
        return []
    types = {argument.name: argument.type for argument in op._schema.arguments}
    pairs = enumerate(zip(args, types.values(), strict=False))
    spelled = [spell(writer, value, declared, i == 0) for i, (value, declared) in pairs]
    spelled += [f"{key}={spell(writer, value, types[key])}" for key, value in kwargs.items()]
    expression = f"torch.ops.aten.{op._opname}({', '.join(spelled)})"
    if "empty" in name:
        expression = f"torch.zeros_like({expression})"
    elif len(op._schema.returns) > 1:
        is_open = name.strip("_").removesuffix("_forward_only") in FIRST_RESULT_ONLY
        expression += f"[{0 if is_open else writer.rng.randrange(len(op._schema.returns))}]"
    # A result may be a view of a weight, which later lines could not write to.
    weights = [x for x in writer.weights if x in expression]
    lines = writer.define(expression)
    if op.is_view or op._schema.is_mutable:
        writer.weights = [x for x in writer.weights if x not in weights]
    return lines
