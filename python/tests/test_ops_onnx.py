"""The ONNX ops that share their builders with aten ops, against ONNX Runtime.

These are the combinations of attributes that ONNX's own node tests leave out.
"""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import fusejit

RANDOM = np.random.default_rng(0)


def randn(*sizes):
    return RANDOM.standard_normal(sizes, np.float32)


def save_node(folder, op, inputs, outputs=1, opset=20, **attributes):
    """A model of one node, and its feeds. An input that is None is omitted."""
    names = ["" if x is None else f"input{i}" for i, x in enumerate(inputs)]
    feeds = {name: x for name, x in zip(names, inputs, strict=True) if name}
    results = [f"output{i}" for i in range(outputs)]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    node = helper.make_node(op, names, results, **attributes)
    graph = helper.make_graph([node], op, declared, [*map(helper.make_empty_tensor_value_info, results)])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx", feeds


def reference(path, feeds):
    return onnxruntime.InferenceSession(path).run(None, feeds)


@pytest.fixture
def agree(tmp_path):
    def agree(op, *inputs, outputs=1, **attributes):
        path, feeds = save_node(tmp_path, op, inputs, outputs, **attributes)
        actual = fusejit.load(path, verify=True)(**feeds)
        for ours, theirs in zip([actual] if outputs == 1 else actual, reference(path, feeds), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)

    return agree


def recurrent_inputs(gates, directions):
    lengths = np.array([6, 1, 4], np.int32)
    weights = [randn(directions, gates * 4, columns) / 2 for columns in (5, 4)]
    return randn(6, 3, 5), *weights, randn(directions, gates * 8), lengths, randn(directions, 3, 4)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("variant", [0, 1])
def test_recurrent_layers(agree, direction, variant):
    count = 2 if direction == "bidirectional" else 1
    shared = {"direction": direction, "hidden_size": 4}
    agree("GRU", *recurrent_inputs(3, count), outputs=2, linear_before_reset=variant, **shared)
    agree("RNN", *recurrent_inputs(1, count), outputs=2, **shared)
    extras = randn(count, 3, 4), randn(count, 12)
    agree("LSTM", *recurrent_inputs(4, count), *extras, outputs=3, input_forget=variant, **shared)


def test_activations_and_clipping(agree):
    options = {
        "activations": ["HardSigmoid", "Softsign", "Tanh", "Sigmoid", "LeakyRelu", "ScaledTanh"],
        "activation_alpha": [0.3, 0.1, 0.7],
        "activation_beta": [0.4, 1.5],
        "direction": "bidirectional",
    }
    agree("LSTM", *recurrent_inputs(4, 2), outputs=3, hidden_size=4, **options)
    for op, gates, outputs in [("LSTM", 4, 3), ("GRU", 3, 2), ("RNN", 1, 2)]:
        agree(op, *recurrent_inputs(gates, 1), outputs=outputs, hidden_size=4, clip=0.6)


TRANSFORMATIONS = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric"


@pytest.mark.parametrize("transformation", TRANSFORMATIONS.split())
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(agree, mode, transformation):
    options = {"mode": mode, "coordinate_transformation_mode": transformation}
    x = randn(2, 3, 8, 10)
    for scales in [[1, 1, 2, 3], [1, 1, 0.63, 1.7]]:
        agree("Resize", x, None, np.array(scales, np.float32), **options)
    agree("Resize", x, None, None, np.array([2, 3, 1, 23]), nearest_mode="floor", **options)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_upsample(agree, mode):
    x, scales = randn(1, 2, 3, 5), [1.0, 1.0, 2.0, 1.5]
    agree("Upsample", x, opset=7, scales=scales, mode=mode)
    agree("Upsample", x, np.array(scales, np.float32), opset=9, mode=mode)


@pytest.mark.parametrize(
    ("mode", "padding", "aligns"),
    [*itertools.product(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1])],
)
def test_grid_sample(agree, mode, padding, aligns):
    options = {"mode": mode, "padding_mode": padding, "align_corners": aligns}
    agree("GridSample", randn(2, 3, 4, 6), randn(2, 5, 7, 2), **options)


def boxes(count):
    corners = RANDOM.random((count, 2), np.float32) * 20 - 2
    return np.hstack([corners, corners + RANDOM.random((count, 2), np.float32) * 12])


@pytest.mark.parametrize("by_centres", [0, 1])
def test_non_maximum_suppression(agree, by_centres):
    inputs = np.abs(boxes(600)).reshape(2, 300, 4), randn(2, 3, 300)
    limits = np.array([40]), np.array([0.3], np.float32), np.array([-0.5], np.float32)
    agree("NonMaxSuppression", *inputs, *limits, center_point_box=by_centres)


def call_torchvision(write_ir, op, *arguments):
    names = ", ".join(f"%a{i}" for i in range(len(arguments)))
    types = (type(x).__name__.replace("ndarray", "Tensor") for x in arguments)
    declared = ", ".join(f"%a{i} : {name}" for i, name in enumerate(types))
    text = f"graph({declared}):\n  %y : Tensor = torchvision::{op}({names})\n  return (%y)\n"
    return fusejit.load(write_ir(text), verify=True)(*arguments)


def test_torchvision_nms(tmp_path, write_ir):
    corners, scores = boxes(300), randn(300)
    inputs = corners[None], scores[None, None], np.array([300]), np.array([0.4], np.float32)
    (expected,) = reference(*save_node(tmp_path, "NonMaxSuppression", inputs))
    actual = call_torchvision(write_ir, "nms", corners, scores, 0.4)
    np.testing.assert_array_equal(actual, expected[:, 2], strict=True)


@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("aligned", [False, True])
def test_roi_align(tmp_path, write_ir, agree, samples, aligned):
    x, regions, owners = randn(2, 3, 11, 13), boxes(9), RANDOM.integers(2, size=9)
    options = {
        "output_height": 3,
        "output_width": 2,
        "sampling_ratio": samples,
        "spatial_scale": 0.5,
        "coordinate_transformation_mode": "half_pixel" if aligned else "output_half_pixel",
    }
    agree("RoiAlign", x, regions, owners, **options)
    (expected,) = reference(*save_node(tmp_path, "RoiAlign", (x, regions, owners), **options))
    regions = np.hstack([owners[:, None].astype(np.float32), regions])
    actual = call_torchvision(write_ir, "roi_align", x, regions, 0.5, 3, 2, samples, aligned)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, strict=True)
    regions[4, 0] = 2
    with pytest.raises(fusejit.Error, match="index 2 is out of bounds"):
        call_torchvision(write_ir, "roi_align", x, regions, 0.5, 3, 2, samples, aligned)


def test_top_k_prefers_the_first_of_equals(agree):
    x = RANDOM.integers(4, size=(3, 500)).astype(np.float32)
    for k, largest in itertools.product([3, 200], [0, 1]):
        agree("TopK", x, np.array([k]), outputs=2, largest=largest)
