"""all-MiniLM-L6-v2's own ONNX files, and what ONNX Runtime's tools make of them."""

import tempfile

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.optimizer import optimize_model

import fusejit
from minilm import tokenize
from onnx_harness import is_one_plan, run_both, session_of
from test_pretrained import BATCHES

pytestmark = pytest.mark.pretrained


def published(name="model"):
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")


def original(name="model"):
    return onnx.load(published(name))


def fused():
    model = optimize_model(published(), "bert", num_heads=12, hidden_size=384, opt_level=0).model
    if all(opset.domain != "com.microsoft" for opset in model.opset_import):
        model.opset_import.add(domain="com.microsoft", version=1)
    return model


def quantized_by(quantizer):
    quantizer.process()
    return quantizer.model.model


def fused_and_quantized():
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        quantize_dynamic(fused(), file.name, reduce_range=True, extra_options=options)
        return onnx.load(file.name)


def distance(a, b):
    """The root mean square. A few elements lie 1e-4 from their float64 values in both runtimes."""
    return np.sqrt(np.mean((a - b) ** 2))


def compare(model, op, folder):
    """For each batch, how far ONNX Runtime lies from fusejit, and from the float32 model."""
    assert op in {node.op_type for node in model.graph.node}
    onnx.save(model, path := folder / "model.onnx", save_as_external_data=True)
    module, session, exact = fusejit.load(path), session_of(path), fusejit.load(published())
    for batch in BATCHES:
        ids, mask = (tensor.numpy() for tensor in tokenize(batch).values())
        inputs = [ids, mask, np.zeros_like(ids)]
        [(actual, expected)] = run_both(module, session, inputs)
        yield distance(expected, actual), distance(expected, exact(*inputs))
    assert is_one_plan(module, inputs)
    assert module.stats()["compiles"] == 1


@pytest.mark.parametrize(
    ("op", "make", "tolerance"),
    [
        ("Softmax", original, 5e-6),
        ("Attention", fused, 5e-6),
        (
            "MatMulNBits",
            lambda: quantized_by(MatMulNBitsQuantizer(original(), block_size=32)),
            5e-6,
        ),
        ("MatMulBnb4", lambda: quantized_by(MatMulBnb4Quantizer(original(), 1, 64)), 5e-6),
        # ONNX Runtime does not round to float16 between ops.
        ("Cast", lambda: convert_float_to_float16(original(), keep_io_types=True), 5e-3),
    ],
)
def test_float_activations(op, make, tolerance, tmp_path):
    assert max(apart for apart, _ in compare(make(), op, tmp_path)) < tolerance


@pytest.mark.parametrize(
    ("op", "make"),
    [("MatMulInteger", lambda: original("model_quantized")), ("QAttention", fused_and_quantized)],
)
def test_quantised_activations(op, make, tmp_path):
    """A difference in the last bit can move an activation by a whole step."""
    distances = [*compare(make(), op, tmp_path)]
    assert min(apart for apart, _ in distances) < 5e-6
    assert all(apart < lost / 2 for apart, lost in distances)
