"""What crosses between Python and a module, shown with graphs that return their input."""

import gc
import math
import sys
import tracemalloc
from collections import OrderedDict

import numpy as np
import pytest
import torch

import fusejit
from harness import identity_graph

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
DTYPES += ["uint16", "uint32", "uint64"]


@pytest.fixture
def identity(write_ir):
    def identity(type_name="Tensor"):
        return fusejit.load(write_ir(identity_graph(type_name)), verify=True)

    return identity


def grid():
    return np.arange(24, dtype=np.float32).reshape(4, 6)


def field_with_odd_strides():
    records = np.zeros(5, dtype=[("value", "f4"), ("flag", "u1")])
    records["value"] = range(5)
    return records["value"]


ARRAYS = {
    "transposed": grid().T,
    "sliced": grid()[1:, ::2],
    "reversed": grid()[::-1, ::-2],
    "broadcast": np.broadcast_to(grid()[0], (3, 6)),
    "read-only": np.frombuffer(grid().tobytes(), np.float32),
    "zero-dimensional": np.array(2.5, np.float32),
    "empty": grid()[:0],
    "byte-swapped": grid().astype(">f4").T,
    "misaligned": np.frombuffer(b"?" + grid().tobytes(), np.float32, offset=1),
    "odd-strides": field_with_odd_strides(),
    "long-long": np.arange(3, dtype=np.longlong),
    "scalar": np.float32(1.5),
} | {dtype: grid().astype(dtype) for dtype in DTYPES}


@pytest.mark.parametrize("name", ARRAYS)
def test_numpy_in_gives_numpy_out(identity, name):
    array = ARRAYS[name]
    result = identity()(array)
    assert type(result) is np.ndarray
    assert result.flags.c_contiguous
    assert result.flags.writeable
    assert not np.shares_memory(result, array)
    np.testing.assert_array_equal(result, array.astype(array.dtype.newbyteorder("=")), strict=True)


TENSORS = {
    "transposed": torch.tensor(grid()).t(),
    "sliced": torch.tensor(grid())[1:, ::2],
    "broadcast": torch.arange(6.0).expand(3, 6),
    "zero-dimensional": torch.tensor(2.5),
    "empty": torch.empty(0, 3),
    "parameter": torch.nn.Parameter(torch.tensor(grid())),
    "has-grad-fn": torch.ones(3, requires_grad=True) * 2,
    "negative-bit": torch.tensor([1 + 2j, 3 - 4j]).conj().imag,
    "misaligned": torch.frombuffer(bytearray(b"?" + grid().tobytes()), dtype=torch.float, offset=1),
} | {dtype: torch.tensor(grid()).to(getattr(torch, dtype)) for dtype in [*DTYPES, "bfloat16"]}


@pytest.mark.parametrize("name", TENSORS)
def test_torch_in_gives_torch_out(identity, name):
    result = identity()(TENSORS[name])
    assert type(result) is torch.Tensor
    assert result.is_contiguous()
    torch.testing.assert_close(result, TENSORS[name].detach(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("type_name", "value", "expected"),
    [
        ("int", -(2**63), -(2**63)),
        ("int", np.int16(7), 7),
        ("float", math.inf, math.inf),
        ("float", np.float32(0.5), 0.5),
        ("bool", True, True),
        ("bool", np.False_, False),
        ("str", "naïve\0text", "naïve\0text"),
        ("int?", None, None),
        ("int[]", [1, 2, 3], [1, 2, 3]),
        ("(int, (float, str))", (1, (2.0, "x")), (1, (2.0, "x"))),
        ("Dict(str, int)", OrderedDict(b=1, a=2), {"b": 1, "a": 2}),
    ],
)
def test_plain_values_round_trip(identity, type_name, value, expected):
    assert repr(identity(type_name)(value)) == repr(expected)


def test_one_torch_tensor_anywhere_makes_every_output_torch(identity):
    result = identity("Tensor[]")([np.ones(2, np.float32), torch.zeros(3)])
    torch.testing.assert_close(result, [torch.ones(2), torch.zeros(3)])


def test_numpy_copies_neither_inputs_nor_outputs(identity):
    module, array = identity(), np.ones((512, 1024), np.float32)[::-1, ::2]
    tracemalloc.start()  # sees NumPy's buffers, but not fusejit's
    result = module(array)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < result.nbytes / 10


@pytest.mark.parametrize("make", [np.array, torch.tensor])
def test_outputs_outlive_later_calls_and_the_module(identity, make):
    module = identity()
    results = [module(make([index] * 100))[10:] for index in range(20)]
    del module
    gc.collect()
    assert [result.tolist() for result in results] == [[index] * 90 for index in range(20)]


@pytest.mark.parametrize("make", [np.ones, torch.ones])
def test_calls_leak_no_reference(identity, make):
    module, tensor = identity("Tensor[]"), make(3)
    before = sys.getrefcount(tensor)
    module([tensor])
    with pytest.raises(fusejit.Error):
        module([tensor, object()])
    assert sys.getrefcount(tensor) == before


def list_that_holds_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (np.ones(2, np.complex64), "dtype complex64"),
        (np.array(["text"]), "dtype <U4"),
        (np.ones((1,) * 13), "13 dimensions"),
        (torch.ones(2, dtype=torch.complex64), "dtype torch.complex64"),
        (torch.ones(2).to(torch.float8_e5m2), "dtype torch.float8_e5m2"),
        (torch.ones(2, device="meta"), "device 'meta'"),
        (torch.eye(2).to_sparse(), "layout torch.sparse_coo"),
        (2**63, "64 bits"),
        ("\udc80", "Unicode"),
        ({1, 2}, "type set"),
        (list_that_holds_itself(), "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_converted_is_named(identity, value, reason):
    with pytest.raises(fusejit.Error, match=f"input 'value': .*{reason}"):
        identity()(value)
