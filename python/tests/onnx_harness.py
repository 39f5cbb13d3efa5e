"""Builds small ONNX models, and compares fusejit with ONNX Runtime on them."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper

import fusejit

RANDOM = np.random.default_rng(0)
IR_VERSION = 10


def floats(*sizes, dtype=np.float32):
    return RANDOM.standard_normal(sizes).astype(dtype)


def integers(low, high, *sizes, dtype=np.int64):
    return RANDOM.integers(low, high, sizes).astype(dtype)


def parse(text, opset=18, **weights):
    """A model from a graph and its functions in ONNX's text syntax, with further initializers."""
    imports = f'["" : {opset}, "com.microsoft" : 1, "local" : 1]'
    model = onnx.parser.parse_model(f"<ir_version: {IR_VERSION}, opset_import: {imports}>{text}")
    model.graph.initializer.extend(numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def one_node(op, inputs, outputs=1, opset=18, constant=(), **attributes):
    """A model of one node and its inputs. None is omitted, and `constant` ones are weights."""
    domain, _, name = op.rpartition(".")
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    given = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    weights = [numpy_helper.from_array(given.pop(f"x{i}"), f"x{i}") for i in constant]
    results = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    graph = helper.make_graph(
        [helper.make_node(name, names, results, domain=domain, **attributes)],
        "graph",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in given.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in results if name],
        weights,
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), [*given.values()]


def load(folder, model):
    onnx.save(model, path := folder / "model.onnx")
    return fusejit.load(path, 1, verify=True)


def session_of(model):
    """ONNX Runtime on a model or a path, node by node."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options)


def run_both(module, session, inputs):
    """Pairs of fusejit's and ONNX Runtime's outputs."""
    names = [value.name for value in session.get_inputs()]
    expected = session.run(None, dict(zip(names, inputs, strict=True)))
    actual = module(*inputs)
    return zip([actual] if len(expected) == 1 else actual, expected, strict=True)


def assert_matches_runtime(module, session, inputs, tolerance=1e-5):
    for actual, expected in run_both(module, session, inputs):
        if isinstance(expected, list) or expected.dtype.kind != "f":
            np.testing.assert_equal(actual, expected)
            assert np.asarray(actual).dtype == np.asarray(expected).dtype
        else:
            np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)


def check(folder, model, *calls):
    """Compares each call, a list of inputs, with ONNX Runtime. Returns the module."""
    module, session = load(folder, model), session_of(model)
    for inputs in calls:
        assert_matches_runtime(module, session, inputs)
    return module


def is_one_plan(module, inputs):
    return "# at run time" not in module.explain(*inputs)


def count_kernels(module, inputs):
    return module.explain(*inputs).count("with prim::FusionGroup")
