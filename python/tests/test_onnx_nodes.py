"""ONNX's own node tests, at their own tolerances.

ONNX_NODE_TESTS names onnx 1.20's `onnx/backend/test/data/node` folder to run in place of the
installed cases.
"""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

import fusejit

FOLDER = os.environ.get("ONNX_NODE_TESTS")
NAMES = "BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FLOAT16 FLOAT DOUBLE"
ELEMENT_TYPES = {getattr(TensorProto, name) for name in NAMES.split()}
RANDOM_OPS = {"Bernoulli", "RandomUniformLike"}

UNSUPPORTED_OPS = {
    *("DequantizePacked", "ImageDecoder", "LinearAttention", "Pack", "TfIdfVectorizer", "Unpack")
}

# Cases whose expected values are at fault, which must go on differing.
DISPUTED = {
    "dft_inverse(_opset19)?": "rounding noise above the tolerance is expected in place of zero",
}
if FOLDER:  # onnx 1.20, after which these were corrected to what ONNX Runtime gives
    DISPUTED |= {
        "attention_.d_with_.*qk_matmul_(softcap|bias(_.d_mask(_causal)?)?)": "swapped modes",
        "maxunpool_export_with_output_shape": "the indices are expected to ignore that shape",
        "resize_downsample_scales_.*_align_corners": "corners are expected at a fractional size",
        "l2normalization_axis_0": "NaN is expected for a vector of zeros",
        "qlinearmatmul_.D_int8_.*": "the result is expected to wrap, and not to saturate",
    }
else:
    DISPUTED |= {
        "attention_4d_causal_fp16_expanded": "float16 results are expected to within one place",
        "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
            "ONNX Runtime and onnx 1.20 do not count what lies past the padding"
        ),
        "logsoftmax_small_log_probability_.*_expanded(_ver18)?": "the graph rounds 1 + x to 1",
    }


def read(path, declared):
    kind = declared.type.WhichOneof("value")
    if kind == "tensor_type":
        return numpy_helper.to_array(onnx.load_tensor(path))
    proto = onnx.SequenceProto() if kind == "sequence_type" else onnx.OptionalProto()
    proto.ParseFromString(path.read_bytes())
    return (numpy_helper.to_list if kind == "sequence_type" else numpy_helper.to_optional)(proto)


def cases_in(folder):
    for case in sorted(Path(folder).iterdir()):
        model = onnx.load(case / "model.onnx")
        data = case / "test_data_set_0"
        sides = [("input", model.graph.input), ("output", model.graph.output)]
        values = [[read(data / f"{s}_{i}.pb", v) for i, v in enumerate(vs)] for s, vs in sides]
        yield case.name, model, [values], 1e-3, 1e-7


def installed_cases():
    for case in load_model_tests(kind="node"):
        yield case.name, case.model, case.data_sets, case.rtol, case.atol


def has_supported_elements(declared):
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return has_supported_elements(getattr(declared, kind).elem_type)
    return declared.tensor_type.elem_type in ELEMENT_TYPES


def is_in_scope(name, model):
    """Not training, ML or random ops, and not strings or floats of 8 bits or fewer."""
    graph = model.graph
    return (
        all(has_supported_elements(value.type) for value in [*graph.input, *graph.output])
        and not any(node.domain or node.op_type in RANDOM_OPS for node in graph.node)
        and not name.startswith("test_training_")
    )


def as_array(value):
    if isinstance(value, list):
        return [as_array(item) for item in value]
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    return value if value is None else np.asarray(value)


def assert_matches(actual, expected, rtol, atol):
    if expected is None:
        assert actual is None
    elif isinstance(expected, list | tuple):
        for item, expected_item in zip(actual, expected, strict=True):
            assert_matches(item, expected_item, rtol, atol)
    elif expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def run(path, data_sets, rtol, atol):
    module = fusejit.load(path, 1, verify=True)
    for inputs, outputs in data_sets:
        results = module(*as_array(list(inputs)))
        results = [results] if len(outputs) == 1 else results
        assert_matches(results, as_array(list(outputs)), rtol, atol)


with np.errstate(all="ignore"):
    CASES = [c for c in (cases_in(FOLDER) if FOLDER else installed_cases()) if is_in_scope(*c[:2])]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].removeprefix("test_"))
def test_node(case, tmp_path):
    name, model, *data = case
    onnx.save(model, path := tmp_path / "model.onnx")
    if lacking := UNSUPPORTED_OPS & {node.op_type for node in model.graph.node}:
        with pytest.raises(fusejit.Error, match=f"not supported:\n  onnx::{min(lacking)} at"):
            run(path, *data)
        pytest.xfail(f"{min(lacking)} is refused")
    for pattern, reason in DISPUTED.items():
        if re.fullmatch(f"test_{pattern}", name):
            with pytest.raises(AssertionError):
                run(path, *data)
            pytest.xfail(reason)
    run(path, *data)
