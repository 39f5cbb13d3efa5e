"""The overloads that PyTorch's op_db does not reach, and the argument names of all of them."""

import re

import pytest
import torch

import fusejit
from aten_calls import TENSOR_OPS, Replayer, is_supported
from op_harness import cases

# x is a batch of images, m a matrix, v a vector for its columns, and i holds rows of it.
CALLS = cases("""
    norm.Scalar(m, 3) | norm.ScalarOpt_dim(m, 1, [0], True) | frobenius_norm.dim(m, [1])
    _weight_norm.default(x, x[:, :1, :1, :1]) | _weight_norm.default(m, v[0], -1)
    _weight_norm_interface.default(m, v[None], 1) | native_dropout.default(x, 0.5, False)
    _cdist_forward.default(m, m[1:], 1.5, None) | _pdist_forward.default(m)
    _euclidean_dist.default(m, m + 1) | _to_copy.default(m.t(), dtype=torch.int32)
    lift_fresh_copy.default(m) | detach_copy.default(m) | select_copy.int(m, 1, -1)
    slice_copy.Tensor(m, 1, 1, None, 2) | split_copy.Tensor(m, 2) | _unsafe_view.default(m, [-1])
    _reshape_alias.default(m, [4, 5], [5, 1]) | view.dtype(m, torch.int32)
    unsafe_split_with_sizes.default(m, [1, 4]) | _unsafe_index.Tensor(m, [i])
    _shape_as_tensor.default(x) | _unsafe_index_put.default(m, [i], v, True)
    _index_put_impl_.default(m, [i], v, True, True) | sym_size.int(x, -1) | sym_numel.default(x)
    sym_stride.int(m.t(), 1) | sym_is_contiguous.default(m.t()) | sym_storage_offset.default(m)
    _local_scalar_dense.default(v[1]) | is_complex.default(m)
    upsample_nearest2d.default(x, [13, 7], 2.2, 1.0)
    _upsample_nearest_exact3d.default(x[None], [2, 9, 3])
    upsample_linear1d.default(x[0], [11], False, 1.7) | upsample_bicubic2d.default(x, [1, 9], True)
    _upsample_lanczos2d_aa.default(x, [4, 11], False)
    _upsample_bicubic2d_aa.default(x, [1, 3], True) | _pad_circular.default(x, [1, 2, 0, -1])
    native_channel_shuffle.default(x, 2) | fill_diagonal_.default(m, 2)
    col2im.default(x[0].flatten(1), [7, 8], [2, 2], [1, 1], [0, 0], [1, 1])
    _logcumsumexp.default(m, 0) | hann_window.default(6) | hann_window.periodic(1, False)
    hamming_window.periodic_alpha(7, False, 0.3)
    stft.center(x[0].flatten(1), 8, 3, 4, v, True, 'reflect', True, False, False)
    _native_batch_norm_legit_no_training.default(m, v, None, v, v.abs(), 0.1, 1e-5)
    _scaled_dot_product_attention_math.default(x, x, x, x[0, 0, :, :6] > 0)
    _prelu_kernel.default(m, v) | repeat_interleave.Tensor(i, output_size=7)
    bitwise_left_shift.Tensor(i, i * 30 - 1) | pow.Tensor_Tensor(i - 2, i[:, None] * 21 - 1)
    round.decimals(m * 100, decimals=-1) | arange.start_step(5.5, 0, -1.5, dtype=torch.int32)
    index_fill.int_Tensor(v[0], 0, i[1], v[1])
""")


def operands():
    return {
        "x": torch.randn(2, 4, 6, 7),
        "m": torch.randn(5, 4),
        "v": torch.randn(4),
        "i": torch.tensor([3, 0, 1, 3]),
    }


def parse(text):
    """The op of a call, and its arguments by position and by name."""
    name, overload, arguments = re.fullmatch(r"(\w+)\.(\w+)(.*)", text).groups()
    scope = {"torch": torch, "collect": lambda *args, **kwargs: (args, kwargs), **operands()}
    return getattr(getattr(torch.ops.aten, name), overload), *eval("collect" + arguments, scope)


@pytest.mark.parametrize("text", CALLS)
@pytest.mark.parametrize("by_name", [False, True])
def test_calls(tmp_path, text, by_name):
    Replayer(tmp_path).check(*parse(text), by_name)


def some_value_of(kind):
    if kind.kind() in ("OptionalType", "ListType"):
        item = some_value_of(kind.getElementType())
        return [item] if kind.kind() == "ListType" else item
    plain = {"BoolType": False, "FloatType": 0.0, "StringType": "?", "DeviceObjType": "cpu"}
    return {"TensorType": torch.ones(()), "GeneratorType": None, **plain}.get(kind.kind(), 0)


def test_each_overload_takes_pytorchs_argument_names(tmp_path):
    replayer, unknown = Replayer(tmp_path), set()
    names = [name + suffix for name in TENSOR_OPS for suffix in ("", "_")]
    for packet in (getattr(torch.ops.aten, name, None) for name in names):
        for op in (getattr(packet, overload) for overload in getattr(packet, "overloads", list)()):
            if is_supported(op) and torch._C._dispatch_has_kernel(op.name()):
                named = {a.name: some_value_of(a.type) for a in op._schema.arguments}
                try:
                    replayer.run(op, (), named, by_name=True)
                except fusejit.Error as error:  # most of these values make no sense
                    if re.search("no supported overload|internal error", str(error)):
                        unknown.add(op.name().removeprefix("aten::"))
    only_on_gpus = {"addmm.dtype", "baddbmm.dtype", "bmm.dtype", "mm.dtype"}
    assert unknown == only_on_gpus | {"to_padded_tensor"}  # which takes only a nested tensor


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("_assert_async.msg(i.sum() > {}, 'too small')", "too small"),
        ("_assert_scalar.default({} < 5, 'too large')", "too large"),
        ("sym_constrain_range.default({}, min=0, max=5)", "9 is out of its declared range"),
        ("_assert_tensor_metadata.default(v, [{}])", "lacks the dtype or the sizes"),
    ],
)
def test_assertions(tmp_path, text, message):
    replayer = Replayer(tmp_path)
    replayer.check(*parse(text.format(4)))
    with pytest.raises(fusejit.Error, match=message):
        replayer.run(*parse(text.format(9)), by_name=False)


def test_another_dtype_is_no_view_to_write_through(write_ir):
    text = """graph(%x : Tensor):
      %int32 : int = prim::Constant[value=3]()
      %bits : Tensor = aten::view(%x, %int32)
      %written : Tensor = aten::zero_(%bits)
      return (%x)
    """
    with pytest.raises(fusejit.Error, match="writes to no tensor"):
        fusejit.load(write_ir(text))(torch.ones(2))
