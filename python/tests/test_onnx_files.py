"""How an ONNX file holds its tensors and its signature, and what a damaged one gives."""

import json
import os
import random
import subprocess
from itertools import pairwise

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import fusejit
from onnx_harness import check, floats, load, parse

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)


def giving(weight):
    """A model whose output is the TensorProto `weight`."""
    model = parse("g () => (y) { y = Identity(w) }")
    model.graph.initializer.append(weight)
    return model


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", DTYPES.split())
def test_every_encoding(dtype, raw, tmp_path):
    values = np.array([[0, 1, -1], [100, -128, -3]]).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    weight = helper.make_tensor("w", code, values.shape, values.tobytes() if raw else values, raw)
    np.testing.assert_array_equal(load(tmp_path, giving(weight))(), values, strict=True)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    ("code", "values"), [(TensorProto.INT4, [-8, 7, -1]), (TensorProto.UINT4, [8, 7, 15])]
)
def test_weights_of_four_bits(code, values, raw, tmp_path):
    weight = helper.make_tensor("w", code, [3], b"\x78\x0f" if raw else values, raw)
    model = parse("g (float s) => (y) { y = DequantizeLinear(w, s) }", opset=21)
    model.graph.initializer.append(weight)
    np.testing.assert_equal(load(tmp_path, model)(np.float32(2)), np.multiply(values, 2))
    with pytest.raises(fusejit.Error, match="only as weights that are dequantised"):
        load(tmp_path, giving(weight))


def sparse(positions, sizes=(2, 3)):
    model = parse("g () => (y) { y = Identity(w) }")
    values = numpy_helper.from_array(np.array([7, 8], np.float32), "w")
    indices = numpy_helper.from_array(np.array(positions))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, sizes))
    return model


@pytest.mark.parametrize("positions", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializer(positions, tmp_path):
    np.testing.assert_equal(load(tmp_path, sparse(positions))(), [[0, 7, 0], [0, 0, 8]])


def test_an_initializer_that_is_an_input_is_its_default(tmp_path):
    model = parse("g (float[2, 3] w, float[4, 2] x) => (y) { y = MatMul(x, w) }", w=WEIGHT)
    module, x = load(tmp_path, model), np.ones((4, 2), np.float32)
    np.testing.assert_equal(module(x), x @ WEIGHT)
    np.testing.assert_equal(module(x=x, w=-WEIGHT), x @ -WEIGHT)
    assert "panel=" in module.explain(x)
    model.ir_version = 3
    with pytest.raises(fusejit.Error, match=r"expected 1 input \(x\)"):
        load(tmp_path, model)(x, WEIGHT)


def test_the_last_initializer_of_a_name_counts(tmp_path):
    model = parse("g (float[2, 3] w) => (y) { y = Neg(w) }", w=WEIGHT)
    model.graph.initializer.append(numpy_helper.from_array(WEIGHT + 1, "w"))
    np.testing.assert_equal(load(tmp_path, model)(), -WEIGHT - 1)


def test_any_integer_but_zero_is_true(tmp_path):
    weight = TensorProto(name="w", dims=[2], data_type=TensorProto.BOOL, int32_data=[256, 0])
    np.testing.assert_equal(load(tmp_path, giving(weight))(), [True, False])


def test_two_files_that_are_joined(tmp_path):
    whole = parse("g (float[2] x) => (y) { y = Neg(x) }").SerializeToString()
    (tmp_path / "model.onnx").write_bytes(whole * 2)
    with pytest.raises(fusejit.Error, match="two graphs"):
        fusejit.load(tmp_path / "model.onnx")


def test_a_drawing_keeps_names_as_text(tmp_path):
    model = parse("g (float[2] x) => (y) { a = Exp(x)  b = NonZero(a)  y = Neg(b) }")
    for node in model.graph.node:
        node.name = 'a\\"]\nextra [label="\r\0' + "é" * 20_000
    drawing = load(tmp_path, model).explain(floats(2), after="dot")
    drawn = json.loads(subprocess.check_output(["dot", "-Tjson0"], input=drawing, text=True))
    assert "extra" not in [item["name"] for item in drawn["objects"]]
    assert any('"] extra [label="' in item.get("label", "") for item in drawn["objects"])


def test_nodes_may_be_out_of_order(tmp_path):
    model = parse("g (float[2] x) => (y) { y = Add(a, b)  b = Exp(a)  a = Neg(x) }")
    check(tmp_path, model, [floats(2)])


def external(folder, **entries):
    """Saves a model whose weight lies where `entries` say, and returns its path."""
    weight = TensorProto(name="w", dims=[2, 3], data_type=1, data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        weight.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(giving(weight).SerializeToString())
    return folder / "model.onnx"


def test_external_data_is_read_once(tmp_path):
    (tmp_path / "parts").mkdir()
    (data := tmp_path / "parts" / "data").write_bytes(b"abc" + WEIGHT.tobytes() + b"rest")
    module = fusejit.load(external(tmp_path, location="parts/data", offset=3, length=24))
    data.write_bytes(b"")
    np.testing.assert_equal(module(), WEIGHT)


def test_external_data_in_a_cache_of_links(tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    (snapshot := tmp_path / "snapshot").mkdir()
    (blobs / "hash").write_bytes(WEIGHT.tobytes())
    (snapshot / "data").symlink_to(blobs / "hash")
    (snapshot / "model.onnx").symlink_to(external(blobs, location="data"))
    np.testing.assert_equal(fusejit.load(snapshot / "model.onnx")(), WEIGHT)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../outside"}, "must be relative"),
        ({"location": "{outside}"}, "must be relative"),
        ({"location": "link"}, "leads out of the model's folder"),
        ({"location": "up/outside"}, "leads out of the model's folder"),
        ({"location": "hard"}, "several hard links"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "absent"}, "external data 'absent': cannot read the file"),
        ({"location": "."}, "cannot read the file"),
        ({"location": "data", "offset": 1}, "24 bytes at offset 1 lie outside"),
        ({"location": "data", "offset": 2**64 - 8}, "lie outside"),
        ({"location": "data", "offset": -1}, "not a number of bytes"),
        ({"location": "data", "length": 20}, "the tensor needs 24"),
    ],
)
def test_external_data_is_checked(entries, message, tmp_path):
    (folder := tmp_path / "model").mkdir()
    for path in (outside := tmp_path / "outside"), folder / "data":
        path.write_bytes(WEIGHT.tobytes())
    (folder / "link").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    (folder / "hard").hardlink_to(outside)
    os.mkfifo(folder / "pipe")
    entries = entries | {"location": entries["location"].format(outside=outside)}
    with pytest.raises(fusejit.Error, match=message):
        fusejit.load(external(folder, **entries))


def calling(levels, calls):
    """Each of `levels` functions calls the next `calls` times."""
    model = parse("g (float[2] x) => (y) { y = local.F0(x) }")
    names = [f"v{i}" for i in range(calls + 1)]
    for level in range(levels):
        op, domain = (f"F{level + 1}", "local") if level + 1 < levels else ("Identity", "")
        body = [helper.make_node(op, [a], [b], domain=domain) for a, b in pairwise(names)]
        model.functions.append(
            helper.make_function("local", f"F{level}", names[:1], names[-1:], body, [])
        )
    return model


def tensor(**fields):
    return giving(TensorProto(name="w", **fields))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            tensor(dims=[2, 3], data_type=1, raw_data=b"abcd"),
            "needs 24 bytes, but the file holds 4",
        ),
        (tensor(dims=[2**40, 2**40], data_type=1), "tensor 'w': .*(large|overflow)"),
        (tensor(dims=[-1], data_type=1), "negative"),
        (tensor(dims=[1] * 13, data_type=1), "12"),
        (tensor(data_type=8), "string is not supported"),
        (sparse([1, 6]), "index 6 lies outside"),
        (sparse([1, 2], [2**20, 2**20]), "sparse tensors expand past the limit"),
        (parse("g (float[2] x) => (y) { y = Add(x, z) }"), "nothing defines the value 'z'"),
        (parse("g (float[2] x) => (y) { y = Add(x, z)  z = Neg(y) }"), "depends on itself"),
        (parse("g (float[2] x) => (y) { y = Neg(x)  y = Abs(x) }"), "two nodes give"),
        (parse("g (float[2] x) => (y) { y = If(x) }"), "'then_branch' must be a graph"),
        (parse("g (map(int64, float) x) => (y) { y = Identity(x) }"), "input 'x': maps"),
        (calling(300, 1), "nesting is deeper"),
        (calling(30, 2), "limit of 1000000 nodes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_models(model, message, tmp_path):
    with pytest.raises(fusejit.Error, match=message):
        load(tmp_path, model)


def test_damage_gives_an_error_or_another_model(tmp_path):
    model = parse(
        """g (float[n, 2] x) => (float[n, 3] y) {
            p = Gemm<alpha = 2.0>(x, w)  s = Shape(p)  t = Transpose<perm = [1, 0]>(p)
            r = Reshape(t, s)  y = Loop(two, "", r) <body = b (int64 i, bool c, v) => (c, u) {
                u = Softmax<axis = 1>(v)
            }>
        }""",
        w=WEIGHT,
        two=np.array(2),
    )
    whole, path, draw = model.SerializeToString(), tmp_path / "model.onnx", random.Random(0)
    for end in range(3, whole.rindex(b"Softmax")):
        path.write_bytes(whole[:end])
        with pytest.raises(fusejit.Error, match=r"damaged|no graph"):
            fusejit.load(path)
    errors = []
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[draw.randrange(len(whole))] = draw.randrange(256)
        path.write_bytes(damaged)
        try:
            fusejit.load(path, 1, verify=True).call(floats(4, 2), timeout=0.2)
        except fusejit.Error as error:
            errors.append(str(error))
    assert len(errors) > 200
    assert not [error for error in errors if "internal error" in error]
