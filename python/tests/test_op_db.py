"""Every aten call that the samples of PyTorch's own op_db make, against eager PyTorch.

By default each entry gives a seeded share of its samples. `./dev test-ops` takes them all.
"""

import contextlib
import itertools
import os
import random
import re

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

import fusejit
from aten_calls import (
    TENSOR_OPS,
    Replayer,
    copied,
    functional_name,
    is_representable,
    is_supported,
    names_in,
    table_rows,
)

TAKES_ALL = os.environ.get("FUSEJIT_OP_SAMPLES") == "all"
SAMPLES_PER_DTYPE = 2
DTYPES = [torch.float32, torch.int64, torch.bool]
# The messages of what is refused on purpose, by op. docs/ops.md gives the reasons.
REFUSALS = {
    r".*(dropout|rrelu|attention.*)": "training mode",
    r".*(batch|instance)_norm.*": "batch statistics",
    r"as_strided.*|resize": "storage offset|has gaps|out of bounds for a storage",
    r"linalg_(matrix_)?norm": "singular values",
    r"stft": "complex results",
}


def describe(value):
    if isinstance(value, torch.Tensor):
        return f"{str(value.dtype)[6:]}{list(value.shape)}/{list(value.stride())}"
    return repr(value)


class Checker(TorchDispatchMode):
    """Checks each supported call as PyTorch makes it."""

    def __init__(self, folder):
        super().__init__()
        self.replayer = Replayer(folder)
        self.checked, self.reached, self.failures = set(), set(), []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        leaves = pytree.tree_leaves((args, kwargs))
        if is_supported(op) and all(map(is_representable, leaves)):
            call = f"{op}{pytree.tree_map(describe, (args, kwargs))}".replace("'", "")
            values = (x.tolist() for x in leaves if isinstance(x, torch.Tensor) and x.numel() < 9)
            key = call + str(list(values))
            if key not in self.checked:
                self.checked.add(key)
                self.check(call, op, args, kwargs)
        return op(*args, **kwargs)

    def check(self, call, op, args, kwargs):
        name = functional_name(op._opname)
        try:
            self.replayer.check(op, args, kwargs, by_name=len(self.checked) % 2 == 1)
        except fusejit.Error as error:
            if not any(
                re.fullmatch(ops, name) and re.search(message, str(error))
                for ops, message in REFUSALS.items()
            ):
                self.failures.append(f"{call}: {error}")
        except AssertionError as error:
            self.failures.append(f"{call}: {' '.join(str(error).split())}")
        self.reached.add(name)


def own_names(entry):
    """The supported ops that an entry is there to test."""
    names = [entry.name, entry.aten_name, *(alias.name for alias in entry.aliases)]
    spelled = (
        re.sub(r"nn\.functional\.|torch\.ops\.aten\.|\.default", "", name).replace(".", "_")
        for name in filter(None, names)
    )
    return TENSOR_OPS.intersection(map(functional_name, spelled))


# Python functions over supported ops, which no op is named after.
COMPOSITES = r"""__getitem__|__r\w+__|T|H|unique|double|long|bool|half|
    |nn\.functional\.(interpolate|grid_sample|normalize|local_response_norm|logsigmoid|upsample_\w+
    |multi_head_attention_forward|softmin|softsign|tanhshrink|dropout\dd)"""
ENTRIES = [
    entry
    for entry in op_db
    if own_names(entry) or re.fullmatch(COMPOSITES, entry.name, re.VERBOSE)
    if any(entry.supports_dtype(dtype, "cpu") for dtype in DTYPES)
]
# Entries whose Python function never calls the op of its name.
MISNAMED = r"nn\.functional\.unfold|split\.list_args|norm(\..*)?|conj"


def samples_of(entry):
    """Pairs of a function and a sample, some of them for other names and in place."""
    chooser = random.Random(entry.full_name)
    dtypes = [dtype for dtype in DTYPES if entry.supports_dtype(dtype, "cpu")]
    for dtype in dtypes:
        samples = list(entry.sample_inputs("cpu", dtype))
        if not TAKES_ALL:
            samples = chooser.sample(samples, min(SAMPLES_PER_DTYPE, len(samples)))
        for sample in samples:
            strided = sample.noncontiguous()
            yield from ((entry.op, sample), (entry.op, strided))
            if sample is samples[0]:
                yield from ((alias.op, sample) for alias in entry.aliases)
            if entry.inplace_variant and not sample.broadcasts_input:
                yield entry.inplace_variant, strided


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.full_name)
def test_samples(tmp_path, entry):
    checker = Checker(tmp_path)
    # Composite ops stay whole in inference mode, and otherwise show what they decompose into.
    modes = [torch.inference_mode, torch.no_grad]
    for (function, sample), mode in itertools.product(samples_of(entry), modes):
        subject = sample.input.clone() if function is entry.inplace_variant else sample.input
        # PyTorch refuses some samples in the other forms, such as a float result in an int tensor.
        refused = contextlib.suppress(
            *([] if function is entry.op else [RuntimeError, IndexError, TypeError])
        )
        with mode(), checker, refused:
            function(subject, *sample.args, **sample.kwargs)
    assert not checker.failures, "\n".join(checker.failures)
    if not re.fullmatch(MISNAMED, entry.full_name):
        assert checker.reached
        assert checker.reached >= own_names(entry)


class ErrorChecker(Checker):
    """Checks that fusejit raises wherever PyTorch does."""

    def check(self, call, op, args, kwargs):
        try:
            op(*copied(args), **kwargs)
        except (RuntimeError, IndexError, TypeError, ValueError):
            with pytest.raises(fusejit.Error, match=r"^(?!.*internal error)"):
                self.replayer.run(op, copied(args), kwargs, by_name=False)


# These give an empty result for an empty tensor that PyTorch rejects.
LENIENT = r"nn\.functional\.(group_norm|max_pool\dd)"


@pytest.mark.parametrize(
    "entry",
    [e for e in ENTRIES if e.error_inputs_func and not re.fullmatch(LENIENT, e.name)],
    ids=lambda entry: entry.full_name,
)
def test_errors(tmp_path, entry):
    for error in entry.error_inputs("cpu"):
        sample = error.sample_input
        with torch.inference_mode(), ErrorChecker(tmp_path), contextlib.suppress(Exception):
            entry.op(sample.input, *sample.args, **sample.kwargs)


def test_the_docs_give_a_reason_for_each_core_op_left_out():
    def is_core(schema):
        packet = getattr(torch.ops.aten, schema.name.removeprefix("aten::"))
        overload = getattr(packet, schema.overload_name or "default", None)
        return overload is not None and torch.Tag.core in overload.tags

    schemas = (s for s in torch._C._jit_get_all_schemas() if s.name.startswith("aten::"))
    core = {functional_name(s.name.removeprefix("aten::")) for s in schemas if is_core(s)}
    listed = set().union(*(names_in(ops) for ops, _ in table_rows("Core ATen ops left out")))
    assert core - TENSOR_OPS == listed
