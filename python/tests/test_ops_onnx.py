"""The ONNX ops that share their builders with aten ops, against ONNX Runtime.

These are the combinations of attributes that ONNX's own node tests leave out.
"""

import itertools

import numpy as np
import pytest

import fusejit
from onnx_harness import RANDOM, check, floats, one_node, session_of


@pytest.fixture
def agree(tmp_path):
    def agree(op, *inputs, opset=20, **attributes):
        check(tmp_path, *one_node(op, inputs, opset=opset, **attributes))

    return agree


def reference(op, *inputs, **attributes):
    model, given = one_node(op, inputs, **attributes)
    return session_of(model).run(None, {f"x{i}": x for i, x in enumerate(given)})[0]


def recurrent_inputs(gates, directions):
    lengths = np.array([6, 1, 4], np.int32)
    weights = [floats(directions, gates * 4, columns) / 2 for columns in (5, 4)]
    return (
        floats(6, 3, 5),
        *weights,
        floats(directions, gates * 8),
        lengths,
        floats(directions, 3, 4),
    )


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("variant", [0, 1])
def test_recurrent_layers(agree, direction, variant):
    count = 2 if direction == "bidirectional" else 1
    shared = {"direction": direction, "hidden_size": 4}
    agree("GRU", *recurrent_inputs(3, count), outputs=2, linear_before_reset=variant, **shared)
    agree("RNN", *recurrent_inputs(1, count), outputs=2, **shared)
    extras = floats(count, 3, 4), floats(count, 12)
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
    x = floats(2, 3, 8, 10)
    for scales in [[1, 1, 2, 3], [1, 1, 0.63, 1.7]]:
        agree("Resize", x, None, np.array(scales, np.float32), **options)
    agree("Resize", x, None, None, np.array([2, 3, 1, 23]), nearest_mode="floor", **options)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_upsample(agree, mode):
    x, scales = floats(1, 2, 3, 5), [1.0, 1.0, 2.0, 1.5]
    agree("Upsample", x, opset=7, scales=scales, mode=mode)
    agree("Upsample", x, np.array(scales, np.float32), opset=9, mode=mode)


@pytest.mark.parametrize(
    ("mode", "padding", "aligns"),
    [*itertools.product(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1])],
)
def test_grid_sample(agree, mode, padding, aligns):
    options = {"mode": mode, "padding_mode": padding, "align_corners": aligns}
    agree("GridSample", floats(2, 3, 4, 6), floats(2, 5, 7, 2), **options)


def boxes(count):
    corners = RANDOM.random((count, 2), np.float32) * 20 - 2
    return np.hstack([corners, corners + RANDOM.random((count, 2), np.float32) * 12])


@pytest.mark.parametrize("by_centres", [0, 1])
def test_non_maximum_suppression(agree, by_centres):
    inputs = np.abs(boxes(600)).reshape(2, 300, 4), floats(2, 3, 300)
    limits = np.array([40]), np.array([0.3], np.float32), np.array([-0.5], np.float32)
    agree("NonMaxSuppression", *inputs, *limits, center_point_box=by_centres)


def call_torchvision(write_ir, op, *arguments):
    names = ", ".join(f"%a{i}" for i in range(len(arguments)))
    types = (type(x).__name__.replace("ndarray", "Tensor") for x in arguments)
    declared = ", ".join(f"%a{i} : {name}" for i, name in enumerate(types))
    text = f"graph({declared}):\n  %y : Tensor = torchvision::{op}({names})\n  return (%y)\n"
    return fusejit.load(write_ir(text), verify=True)(*arguments)


def test_torchvision_nms(write_ir):
    corners, scores = boxes(300), floats(300)
    inputs = corners[None], scores[None, None], np.array([300]), np.array([0.4], np.float32)
    expected = reference("NonMaxSuppression", *inputs)
    actual = call_torchvision(write_ir, "nms", corners, scores, 0.4)
    np.testing.assert_array_equal(actual, expected[:, 2], strict=True)


@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("aligned", [False, True])
def test_roi_align(write_ir, agree, samples, aligned):
    x, regions, owners = floats(2, 3, 11, 13), boxes(9), RANDOM.integers(2, size=9)
    options = {
        "output_height": 3,
        "output_width": 2,
        "sampling_ratio": samples,
        "spatial_scale": 0.5,
        "coordinate_transformation_mode": "half_pixel" if aligned else "output_half_pixel",
    }
    agree("RoiAlign", x, regions, owners, **options)
    expected = reference("RoiAlign", x, regions, owners, **options)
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


def test_einsum_keeps_the_dtype_of_a_sum(agree):
    agree("Einsum", np.arange(6, dtype=np.int32).reshape(2, 3), equation="ij->j")
