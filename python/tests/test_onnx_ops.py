"""Older forms of ops, and the ops of ONNX Runtime's own domain, against ONNX Runtime."""

import numpy as np
import pytest

import fusejit
from onnx_harness import check, floats, integers, load, one_node, parse

X = floats(2, 3, 4)
IMAGE = floats(2, 4, 5, 6)
LAST = np.iinfo(np.int64).max


def case(op, *inputs, **options):
    return pytest.param(*one_node(op, inputs, **options), id=f"{op}-{options.get('opset', 1)}")


def microsoft(op, *inputs, **options):
    return case(f"com.microsoft.{op}", *inputs, **options)


def f32(*values):
    return np.array(values, np.float32)


def i32(*values):
    return np.array(values, np.int32)


def unsigned(*sizes):
    return integers(0, 256, *sizes, dtype=np.uint8)


def signed(*sizes):
    """Narrow enough for the 16-bit sums of ONNX Runtime's AVX2 kernels."""
    return integers(-64, 64, *sizes, dtype=np.int8)


def scales(*sizes):
    return np.abs(floats(*sizes)) / 100 + np.float32(1e-3)


ERASURE = """g (float[2, 3, 4] x) => (float[2, 2, 4] y) {
    pieces = SplitToSequence <axis = 1> (x)
    rest = SequenceErase (pieces)
    y = ConcatFromSequence <axis = 1> (rest)
}"""
OLD_FORMS = [
    case("Clip", X * np.float32(np.inf), opset=7, min=-0.5),
    case("Clip", X, opset=10, min=-0.5, max=0.25),
    case("Pad", X, opset=7, pads=[0, 1, -1, 1, 0, 2], value=1.5),
    case("Pad", X, opset=10, pads=[0, 2, 1, 0, 1, 3], mode="reflect"),
    case("Slice", X, opset=9, starts=[1, -3], ends=[LAST, -1], axes=[1, 2]),
    case("Slice", X, [-1, 5], [-LAST, 0], [2, 1], [-2, -1], opset=10),
    case("Split", X, opset=7, outputs=2, axis=2),
    case("Split", X, opset=11, outputs=2, axis=-2, split=[1, 2]),
    case("Squeeze", floats(1, 3, 1), opset=11, axes=[-1]),
    case("Unsqueeze", X, opset=7, axes=[3, 0]),
    case("ReduceSum", X, opset=11, axes=[0, -1], keepdims=0),
    case("ReduceMean", integers(-9, 9, 3, 4, dtype=np.int32), opset=13, axes=[1]),
    case("ReduceMean", i32(2**31 - 1, 2**31 - 3), opset=13),
    case("ReduceL2", X, opset=7),
    *[case(op, X, opset=12) for op in ("Softmax", "LogSoftmax", "Hardmax")],
    case("Softmax", X, opset=7, axis=0),
    case("TopK", X, opset=9, outputs=2, k=2),
    case("TopK", X, [2], opset=10, outputs=2, axis=1),
    case("Scatter", X, integers(0, 3, 2, 1, 4), floats(2, 1, 4), opset=9, axis=1),
    case("Upsample", IMAGE, opset=7, scales=[1.0, 1.0, 2.0, 1.5]),
    case("Upsample", IMAGE, f32(1, 1, 2, 3), opset=9, mode="linear"),
    case("Resize", IMAGE, f32(1, 1, 0.6, 1.7), opset=10),
    case("Resize", IMAGE, f32(1, 1, 0.6, 1.7), opset=10, mode="linear"),
    case("Resize", IMAGE, f32(), f32(), [2, 4, 7, 3], opset=11),
    case("RoiAlign", IMAGE, f32([0.5, 1, 4, 3.5]), [1], opset=10, output_width=2),
    case("GridSample", IMAGE, floats(2, 3, 3, 2), opset=16, mode="bicubic"),
    case("Dropout", X, opset=7, ratio=0.3),
    case("Dropout", X, np.float32(0.3), opset=12, outputs=2),
    case("Gemm", X[0], X[1], floats(3), opset=7, transB=1, alpha=0.5, beta=2.0),
    case("BatchNormalization", X, *floats(3, 3), scales(3), opset=9),
    case("BatchNormalization", X, *floats(3, 3, 4), scales(3, 4), opset=7, spatial=0),
    case("Pow", f32(-np.inf, -0.0, 4), np.float32(0.5), opset=7, constant=[1]),
    case("Mean", X, X[0], X[0, 0], opset=8),
    case("GlobalLpPool", IMAGE, opset=7, p=3),
    pytest.param(parse(ERASURE, opset=11), [X], id="SequenceErase-11"),
    case("LRN", IMAGE, opset=7, size=3, alpha=0.5),
]

HIDDEN, HEADS = 16, 2
TOKENS = floats(2, 5, HIDDEN)
PROJECTION = [TOKENS, floats(HIDDEN, 3 * HIDDEN) / 4, floats(3 * HIDDEN)]
PADDING = i32([1, 1, 1, 1, 1], [1, 1, 1, 0, 0])
QKV = [TOKENS, floats(2, 3, HIDDEN), floats(2, 3, HIDDEN)]
PAST = floats(2, 2, HEADS, 2, HIDDEN // HEADS)
TABLES = [floats(9, HIDDEN), floats(7, HIDDEN), floats(2, HIDDEN), *floats(2, HIDDEN)]
IDS = [integers(0, 9, 2, 5, dtype=np.int32), integers(0, 2, 2, 5, dtype=np.int32)]
ANGLES = [np.cos(angles := floats(12, 8)), np.sin(angles)]
WITH_SUM = ["y", "", "", "sum"]


def attention(*rest, **options):
    return microsoft("Attention", *PROJECTION, *rest, num_heads=HEADS, **options)


def multi_head(*inputs, **options):
    return microsoft("MultiHeadAttention", *inputs, num_heads=HEADS, **options)


def grouped(length, cached, totals, *rest, packed=False, **options):
    """Four heads of 16 share two. `cached` is the size of the past, and may exceed its use."""
    batch = len(totals)
    parts = [floats(batch, length, width) for width in (64, 32, 32)]
    parts = [np.concatenate(parts, 2), None, None] if packed else parts
    lengths = [i32(*totals) - 1, np.int32(max(totals))]
    inputs = [*parts, *floats(2, batch, 2, cached, 16), *lengths, *rest]
    options |= {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    return microsoft("GroupQueryAttention", *inputs, **options)


FUSED = [
    *[microsoft(op, X * 3) for op in ("Gelu", "FastGelu", "QuickGelu")],
    *[microsoft(op, X, floats(4)) for op in ("BiasGelu", "FastGelu")],
    microsoft("FusedMatMul", X, floats(2, 5, 3), transA=1, transB=1, alpha=0.3),
    microsoft("FusedMatMul", X, floats(4, 3, 5), transBatchA=1, transBatchB=1),
    case("SimplifiedLayerNormalization", X, floats(4), outputs=2, epsilon=1e-3),
    microsoft("SkipLayerNormalization", X, X[0], *floats(3, 4), outputs=WITH_SUM),
    microsoft("SkipLayerNormalization", X, X, floats(4), epsilon=1e-3),
    microsoft("SkipSimplifiedLayerNormalization", X, X, *floats(2, 4), outputs=WITH_SUM),
    microsoft("EmbedLayerNormalization", *IDS, *TABLES, PADDING, outputs=3),
    microsoft("EmbedLayerNormalization", *IDS, *TABLES, None, IDS[1], outputs=2),
    attention(),
    attention(PADDING, scale=0.5),
    attention(i32(5, 2), unidirectional=1),
    attention(i32(5, 4, 1, 2), mask_filter_value=-3.0),
    attention(integers(0, 2, 2, 5, 5, dtype=np.int32), mask_filter_value=-3.0),
    attention(None, None, floats(1, HEADS, 5, 5), qkv_hidden_sizes=[12, 12, 24]),
    attention(None, PAST, unidirectional=1, outputs=2),
    multi_head(*QKV, floats(3 * HIDDEN)),
    multi_head(*QKV, None, i32(3, 1), floats(2, 1, 5, 3)),
    multi_head(*QKV, None, PADDING, None, *PAST, outputs=3),
    multi_head(TOKENS, *PAST, floats(3 * HIDDEN)),
    multi_head(*[TOKENS] * 3, None, None, None, *PAST, unidirectional=1, outputs=3),
    grouped(5, 0, [5, 5]),
    grouped(1, 4, [5, 3], scale=0.1, softcap=2.0),
    grouped(3, 4, [7], packed=True, local_window_size=2),
    grouped(1, 9, [4, 6], *ANGLES, do_rotary=1),
    grouped(4, 0, [4], *ANGLES, do_rotary=1, rotary_interleaved=1, smooth_softmax=1),
    grouped(2, 3, [5], *ANGLES, [[7, 8]], floats(1, 4, 2, 5), floats(4), do_rotary=1),
    microsoft("RotaryEmbedding", floats(2, 5, 32), [3], *ANGLES),
    microsoft("RotaryEmbedding", floats(2, 3, 5, 16), integers(0, 9, 2, 5), *ANGLES, interleaved=1),
    microsoft(
        "RotaryEmbedding", floats(1, 2, 48), [[4, 1]], *ANGLES, num_heads=2, rotary_embedding_dim=16
    ),
]


def packed(bits, *rest, depth=40, block=16):
    """Six columns, whose last block is short."""
    blocks = -(-depth // block)
    inputs = [floats(2, 3, depth), unsigned(6, blocks, block * bits // 8), scales(6, blocks), *rest]
    constant = [i for i, value in enumerate(inputs) if i > 0 and value is not None]
    options = {"K": depth, "N": 6, "bits": bits, "block_size": block, "constant": constant}
    return microsoft("MatMulNBits", *inputs, **options)


ACTIVATION = [unsigned(2, 3, 20), scales(), unsigned()]
PICTURE = [unsigned(1, 4, 6, 6), scales(), unsigned()]
RESULT = [np.float32(0.02), np.uint8(120)]
LAYER = [unsigned(4, 20), scales(), unsigned(), signed(3, 20), scales(3), signed(3)]
CODED = {"K": 32, "N": 5, "block_size": 32}
QUANTISED = [
    case("QuantizeLinear", X, scales(3), signed(3), opset=13),
    case("DequantizeLinear", signed(2, 3, 4), scales(4), signed(4), opset=13, axis=-1),
    microsoft("QuantizeLinear", X, scales(), signed()),
    microsoft("DequantizeLinear", signed(2, 3, 4), scales(), signed()),
    case("DynamicQuantizeLinear", np.zeros(3, np.float32), outputs=3),
    case("MatMulInteger", unsigned(2, 3, 20), signed(20, 5), unsigned(), signed(5)),
    # Float32 could not hold these sums.
    case("MatMulInteger", unsigned(2, 3000) | 128, unsigned(3000, 3) | 128, constant=[1]),
    case("QLinearMatMul", *ACTIVATION, signed(20, 5), scales(5), signed(5), *RESULT),
    case("ConvInteger", PICTURE[0], unsigned(6, 2, 3, 3), *unsigned(2), group=2, pads=[1] * 4),
    case(
        "QLinearConv",
        *[*PICTURE, signed(3, 4, 3, 3), scales(3), np.zeros(3, np.int8), *RESULT, i32(900, -9, 0)],
        strides=[2, 1],
        auto_pad="SAME_UPPER",
    ),
    microsoft("DynamicQuantizeMatMul", X, signed(4, 5), scales(5), signed(5), floats(5)),
    microsoft(
        "MatMulIntegerToFloat", unsigned(3, 4), signed(4, 5), scales(), scales(5), unsigned()
    ),
    microsoft(
        "QAttention",
        *[unsigned(2, 5, 16), signed(16, 48), floats(48), scales(), scales(48) / 9, PADDING],
        *[unsigned(), signed(48)],
        num_heads=HEADS,
    ),
    microsoft("QLinearAdd", *ACTIVATION, unsigned(20), scales(), unsigned(), *RESULT),
    microsoft("QLinearMul", *ACTIVATION, unsigned(3, 1), scales(), unsigned(), *RESULT),
    microsoft("QLinearGlobalAveragePool", *PICTURE, *RESULT, channels_last=0),
    microsoft("QLinearGlobalAveragePool", *PICTURE, *RESULT, channels_last=1),
    microsoft("QGemm", *LAYER, i32(900, -9, 0), *RESULT, transB=1, alpha=0.5),
    microsoft("QGemm", *LAYER, transB=1),
    *[
        microsoft("MatMulBnb4", floats(3, 32), unsigned(80), floats(5), quant_type=book, **CODED)
        for book in (0, 1)
    ],
    microsoft(
        "QEmbedLayerNormalization",
        *[*IDS, *(unsigned(*table.shape) for table in TABLES), PADDING, *scales(5), *unsigned(5)],
        outputs=2,
    ),
    packed(4),
    packed(4, unsigned(6, 2), None, floats(6)),
    packed(4, floats(6, 3) + 8),
    packed(2, depth=64, block=32),
    packed(8, unsigned(6, 3)),
    microsoft("GatherBlockQuantized", unsigned(5, 16), [[4, 0]], scales(5, 2), block_size=16),
    microsoft(
        "GatherBlockQuantized", unsigned(5, 16), [-1], scales(5, 2), unsigned(5, 1), block_size=16
    ),
]


@pytest.mark.parametrize(("model", "inputs"), OLD_FORMS + FUSED + QUANTISED)
def test_matches_onnx_runtime(model, inputs, tmp_path):
    check(tmp_path, model, inputs)


@pytest.mark.parametrize("inverse", [0, 1])
def test_fourier_transform_matches_numpy(inverse, tmp_path):
    signal = floats(2, 10, 3, 2, dtype=np.float64)
    model, inputs = one_node("DFT", [signal, np.int64(12)], opset=17, inverse=inverse)
    expected = (np.fft.ifft if inverse else np.fft.fft)(signal @ [1, 1j], 12, axis=1)
    np.testing.assert_allclose(load(tmp_path, model)(*inputs) @ [1, 1j], expected, atol=1e-13)


def test_one_hot_takes_values_of_a_symbolic_size():
    model, inputs = one_node("OneHot", [[1, 0], np.int64(2), f32(3, 5)])
    model.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "two"
    assert fusejit.load(model.SerializeToString())(*inputs).tolist() == [[3, 5], [5, 3]]


def test_group_norm_of_opset_18_has_parameters_for_each_group(tmp_path):
    scale, bias = floats(2, 2)
    model, inputs = one_node("GroupNormalization", [IMAGE, scale, bias], num_groups=2, epsilon=0.0)
    groups = load(tmp_path, model)(*inputs).reshape(2, 2, -1)
    np.testing.assert_allclose(groups.mean(2), [bias] * 2, atol=1e-6)
    np.testing.assert_allclose(groups.std(2), [abs(scale)] * 2, atol=1e-6)


def refusal(message, op, *inputs, **options):
    return pytest.param(*one_node(op, inputs, **options), message, id=message)


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        refusal(r"Add node for 'y0' \(aten::add\): cannot broadcast", "Add", X, IMAGE),
        refusal("index 3 is out of range", "Gather", X, [0, 3], axis=1),
        refusal("index -4 is out of range", "GatherElements", X[0], [[-4]]),
        refusal("cannot reshape", "Reshape", X, [5, -1]),
        refusal("does not have size 1", "Squeeze", X, [0]),
        refusal("step must be positive", "Slice", X, [0], [1], [0], [0]),
        refusal("division by zero", "Div", [1], [0]),
        refusal("no supported overload takes .*novel=", "Relu", X, novel=1),
        refusal("'keepdims' must be 0 or 1", "ReduceSum", X, keepdims=2),
        refusal("training mode", "Dropout", X, np.float32(0.5), True),
        refusal("form in opset 6", "PRelu", X, floats(3), opset=6),
        refusal("the model's opset is 99", "Relu", X, opset=99),
        refusal("float8e5m2 is not supported", "Cast", X, to=19),
        refusal("'do_rotary'", "com.microsoft.Attention", *PROJECTION, num_heads=2, do_rotary=1),
        refusal("custom_prim::If at If node", "prim.If", X),
        refusal("onnx::Softsign_op at", "Softsign_", X),
    ],
)
def test_refusals(model, inputs, message, tmp_path):
    with pytest.raises(fusejit.Error, match=message):
        load(tmp_path, model)(*inputs)
