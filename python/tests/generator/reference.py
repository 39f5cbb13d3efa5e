"""Decides whether a result is one that a right implementation could give.

Eager PyTorch runs again with each inexact op's operands and results moved by a few units in the
last place, and once with those ops in float64. How far that moves each element is its tolerance.
So whatever exact ops compute must have PyTorch's bits, and an element is excused only if rounding
really decides it.
"""

import contextlib
import functools
import math
import re

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from aten_calls import functional_name

NOISE_ULP = 2
SAFETY = 4
MOST_RUNS = 48
LONGEST_SUM = 640
MOST_EXPANDED = 1_000_000
# Noise may hide a zero, or seldom give it one sign throughout a loop. So these runs fix the zero
# of an inexact op, and that of a tie.
FIXED_ZEROS = {5: (0.0, 0.0), 6: (-0.0, 0.0), 7: (0.0, -0.0), 8: (-0.0, -0.0)}

EXACT = re.compile(
    r"""add|r?sub|mul|div|neg|abs|reciprocal|floor|ceil|trunc|round|sign|fmod|remainder|frac
    |eq|ne|lt|le|gt|ge|is\w+|logical_\w+|bitwise_\w+|signbit|copysign|where|masked_\w+|nan_to_num
    |_to_copy|clone|copy|fill|zero|(new_)?(zeros|ones|full|empty)\w*|scalar_tensor|lift_fresh\w*
    |cat|stack|flip|roll|repeat\w*|tri[lu]|\w+_pad(\dd|_nd)|pixel_\w+|\w+_scatter|diag_embed|im2col
    |_unsafe_view|index|index_(select|fill|copy)|gather|take|embedding|scatter|_local_scalar_dense
    |arg\w+|any|all|nonzero|count_nonzero|leaky_relu|_?unique\w*|searchsorted|\w+_copy
    |_nested_\w+|to_padded_tensor""",
    re.VERBOSE,
)
# Exact, but for which of 0 and -0 they give.
TIES = re.compile(
    r"a?(min|max)|aminmax|f(min|max)|(min|max)imum|clamp\w*|relu|hardtanh|threshold|sort|topk"
    r"|cum(min|max)|(adaptive_)?max_pool\w+|(nan)?median|kthvalue|mode"
)
# Their error is small beside each element. That of the rest is small beside a typical one.
RELATIVE = re.compile(
    r"exp2?|expm1|log(2|10|1p)?|a?(sin|cos|tan)h?|atan2|erfc?|sigmoid|silu|r?sqrt|pow|_softmax"
    r"|sum|mean|prod|cumsum|cumprod|b?mm|mv|dot|addmm|baddbmm"
)


class UnspecifiedError(Exception):
    """A call has no one right result. The message says why, and the report counts each reason."""


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def require_one_meaning(target, operands):
    places = torch.arange(target.untyped_storage().nbytes() // target.itemsize)

    def places_of(x):
        return places.as_strided(x.shape, x.stride(), x.storage_offset())

    written = places_of(target)
    if written.unique().numel() < written.numel():
        raise UnspecifiedError("a write overlaps itself")
    for x in pytree.tree_leaves(operands):
        shares = isinstance(x, torch.Tensor) and x.untyped_storage() is target.untyped_storage()
        read = places_of(x) if shares else written
        if not torch.equal(read, written) and torch.isin(read, written).any():
            raise UnspecifiedError("a write overlaps its operand")


@functools.cache
def kind_of(op):
    name = functional_name(op._opname)
    if op.is_view or torch.Tag.inplace_view in op.tags or EXACT.fullmatch(name):
        return "exact"
    return "ties" if TIES.fullmatch(name) else "relative" if RELATIVE.fullmatch(name) else "typical"


def typical_magnitude(x):
    return float(x.double().nan_to_num(0, 0, 0).abs().mean()) if is_float(x) and x.numel() else 0


def gain_of(run):
    """Later runs put the safety factor into their noise, where exact ops cannot round it away."""
    return SAFETY if run >= MOST_RUNS // 2 else 1


def as_real(x):
    return torch.view_as_real(x) if x.is_complex() else x


def contiguous(values):
    return pytree.tree_map_only(torch.Tensor, torch.Tensor.contiguous, values)


def counts_as_contiguous(op, args):
    """Whether fusejit may not follow the strides of its result, as docs/ops.md says."""
    if op._opname in ("index", "index_put"):
        return any(x is not None and x.dtype == torch.bool for x in args[1])
    return re.search(r"conv|nonzero|unique|\w_scatter", op._opname)


def on_contiguous_operands(op, args, kwargs):
    """Some of PyTorch's kernels misread operands that are not contiguous."""
    result = op(*contiguous(args), **kwargs)
    if counts_as_contiguous(op, args):
        return contiguous(result)
    return overwritten(op(*args, **kwargs), result)


def overwritten(result, better):
    for own, other in zip(*map(pytree.tree_leaves, (result, better)), strict=True):
        if isinstance(own, torch.Tensor):
            own.copy_(other)
    return result


def is_a_known_difference(op, args):
    """docs/ops.md lists these."""
    if op._opname.lstrip("_") == "convolution":
        return args[0].size(1) == 0
    if op._opname == "_safe_softmax":
        return args[0].isnan().any()
    if op._opname == "_reshape_alias":
        return not args[0].is_contiguous()
    if "flash_attention" in op._opname:
        return not (args[0].isfinite().all() and args[1].isfinite().all())
    if op._opname in ("fmod", "remainder", "fmod_", "remainder_") and is_float(args[0]):
        return ((args[0] / args[1]).isinf() & args[0].isfinite() & (args[1] != 0)).any()
    return (
        re.search("(std|var)_mean|upsample.*(linear|cubic|lanczos)|_fft", op._opname)
        and not args[0].isfinite().all()
    )


def error_growth(op, args):
    """A running sum of n terms errs by about sqrt(n) / 8 times what noise on them does."""
    if op._opname in ("mm", "bmm", "addmm") and args[-1].itemsize > 2:
        depth = args[-1].size(-2)
    elif op._opname.lstrip("_") == "convolution" and args[1].itemsize > 2:
        depth = args[1].select(int(args[6]), 0).numel() if args[1].numel() else 0
    elif op._opname == "native_layer_norm" and 0 in args[0].stride():
        return 1 + min(math.prod(args[1]), 64) / 16  # the mean of equal terms
    elif (
        re.search("^std|^var|softmax|norm|sum|mean", op._opname) and args[0].dtype == torch.float64
    ):
        count = args[0].numel()  # PyTorch's own error, which no wider run shows
        return max(1, math.sqrt(count) / 8, count / 128)
    else:
        return 1
    depth = min(depth, LONGEST_SUM)
    # The errors of equal terms all point one way.
    repeats = any(is_float(x) and 0 in x.stride() for x in args)
    return max(1, math.sqrt(depth) / 8, depth / 32 * repeats)


def may_take_winograd(op, args):
    """It may give NaN for an infinity, as docs/numerics.md says."""
    return "conv" in op._opname and args[1].shape[2:] == (3, 3) and args[1].size(1) >= 48


def may_overflow_midway(op, args, kwargs):
    """The elements of a sum whose finite terms may overflow in some order."""
    sizes = pytree.tree_map(lambda x: x.nan_to_num(0, 0, 0).abs() if is_float(x) else x, args)
    return op(*sizes, **kwargs).isinf()


def in_float64(op, args, kwargs):
    """This shows PyTorch's own error."""
    result = op(*args, **kwargs)
    wide = pytree.tree_map(lambda x: x.double() if is_float(x) else x, (args, kwargs))
    with contextlib.suppress(RuntimeError):  # a dtype among the arguments may forbid it
        overwritten(result, op(*wide[0], **wide[1]))
    return result


class Rounding(TorchDispatchMode):
    """Rounds as another implementation might."""

    def __init__(self, seed):
        super().__init__()
        self.rng = torch.Generator().manual_seed(seed)
        self.gain = gain_of(seed)
        self.widens, self.snaps, self.straightens = seed == 2, seed == 3, seed == 4
        self.zero, self.tie = FIXED_ZEROS.get(seed, (None, None))

    def noise(self, x):
        return torch.rand(x.shape, generator=self.rng, dtype=torch.float64) * 2 - 1

    def moved(self, x, floor=0.0, growth=1):
        """Each finite element, moved in proportion to itself and by up to `floor`."""
        wide = x.double()
        reach = wide.abs() * (growth * NOISE_ULP * torch.finfo(x.dtype).eps) + floor
        result = wide + self.noise(x) * reach * self.gain
        if self.snaps:  # noise alone never makes two numbers equal, or one zero
            grid = (2 * reach).log2().ceil().exp2()
            result = (wide / grid).round() * grid
        return torch.where(result.isfinite(), result, wide).to(x.dtype)

    def operand(self, x, growth=1):
        if not is_float(x):
            return x
        if x.numel() > MOST_EXPANDED and 0 in x.stride():
            own = x[tuple(slice(None if stride else 1) for stride in x.stride())]
            return self.moved(own, growth=growth).expand_as(x)
        return torch.empty_like(x).copy_(self.moved(x, growth=growth))

    def with_other_nans(self, x):
        return torch.where(x.isnan() & (self.noise(x) < 0), -x, x) if is_float(x) else x

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs, writes = kwargs or {}, op._schema.is_mutable
        if writes and isinstance(args[0], torch.Tensor):
            require_one_meaning(args[0], args[1:])
        if is_a_known_difference(op, args):
            raise UnspecifiedError("a documented difference applies")
        # PyTorch may contract a + alpha * b.
        kind = "relative" if kwargs.get("alpha", 1) != 1 else kind_of(op)
        if op._opname in ("signbit", "copysign"):  # the sign of a NaN means nothing
            args = pytree.tree_map_only(torch.Tensor, self.with_other_nans, args)
        if self.straightens and not (op.is_view or writes or "nested" in op._opname):
            return on_contiguous_operands(op, args, kwargs)
        if kind == "exact":
            return op(*args, **kwargs)
        if self.widens and kind != "ties" and not writes:
            return in_float64(op, args, kwargs)
        growth = error_growth(op, args)
        if kind != "ties" and not self.snaps and self.zero is None:
            rest = pytree.tree_map(lambda x: self.operand(x, growth), args[writes:])
            args = (*(x.copy_(self.operand(x)) for x in args[:writes]), *rest)
        result = op(*args, **kwargs)
        parts = pytree.tree_map_only(torch.Tensor, as_real, result)
        for x in filter(is_float, pytree.tree_leaves(parts)):
            if kind == "ties":
                either = torch.where(self.noise(x) < 0, -x, x) if self.tie is None else self.tie
                x.copy_(torch.where(x == 0, either, x))
                continue
            limits = torch.finfo(x.dtype)
            floor = limits.tiny * (limits.eps if x.dtype == torch.float16 else 1)
            if kind == "typical":
                floor += limits.eps * max(map(typical_magnitude, (x, *args[:1])))
            if "upsample" in op._opname and "nearest" not in op._opname:  # positions are rounded
                floor *= max(args[0].shape[2:])
            if op._opname == "native_layer_norm" and x is result[0]:  # the mean is rounded
                floor = floor + limits.eps * (result[1] * result[2]).abs().nan_to_num(0, 0, 0)
            if self.zero is not None:
                x.masked_fill_(x.abs() <= floor, self.zero)
                continue
            x.copy_(self.moved(x, floor, growth))
            if self.snaps and may_take_winograd(op, args):
                x.masked_fill_(x.isinf(), torch.nan)
            if self.snaps and re.fullmatch("_?convolution|(add|b|baddb)?mm|mv|dot|sum", op._opname):
                x.masked_fill_(may_overflow_midway(op, args, kwargs), torch.nan)
        return result


def as_tensor(leaf):
    return torch.tensor(leaf, dtype=torch.float64) if isinstance(leaf, float) else leaf


def form_of(leaf):
    """What must be equal whatever the rounding."""
    return (leaf.dtype, tuple(leaf.shape)) if isinstance(leaf, torch.Tensor) else leaf


def differs(a, b):
    """By element. All NaNs are alike, and 0 is not -0."""
    if not a.is_floating_point():
        return a != b
    return ((a != b) | (a.signbit() != b.signbit())) & ~(a.isnan() & b.isnan())


def excused(actual, expected, other, gain):
    """The elements that `other`, which is as right as `expected`, shows to be in doubt."""
    doubtful = differs(other, expected)
    if not expected.is_floating_point():
        return doubtful
    spread = (other.double() - expected.double()).abs()
    near = (actual.double() - expected.double()).abs() <= SAFETY / gain * spread
    return doubtful & (near | ~spread.isfinite())


class Reference:
    """`run()` gives eager PyTorch's outcome, from fresh inputs each time."""

    def __init__(self, run):
        self.run = run
        self.expected = self.leaves(run())
        self.others = []

    @staticmethod
    def leaves(outcome):
        return [as_tensor(leaf) for leaf in pytree.tree_leaves(outcome)]

    def other(self, number):
        while len(self.others) <= number:
            try:
                leaves = self.leaves(self.run(Rounding(len(self.others))))
            except UnspecifiedError:
                raise
            except Exception as error:
                reason = f"PyTorch raises in another run: {str(error)[:60]}"
                raise UnspecifiedError(reason) from error
            if [*map(form_of, leaves)] != [*map(form_of, self.expected)]:
                raise UnspecifiedError("rounding decides sizes")
            self.others.append(leaves)
        return self.others[number]

    def require_stable(self):
        self.other(MOST_RUNS - 1)

    def find_fault(self, outcome):
        """Describes the first thing in `outcome` that rounding does not explain."""
        leaves = self.leaves(outcome)
        forms = [[*map(form_of, side)] for side in (leaves, self.expected)]
        if forms[0] != forms[1]:
            self.require_stable()
            return "form: got {}, expected {}".format(*forms)
        for position, (actual, expected) in enumerate(zip(leaves, self.expected, strict=True)):
            if not isinstance(actual, torch.Tensor):
                continue
            wrong = differs(actual, expected)
            for number in range(MOST_RUNS):
                if not wrong.any():
                    break
                wrong &= ~excused(actual, expected, self.other(number)[position], gain_of(number))
            if wrong.any():
                at = tuple(wrong.nonzero()[0].tolist())
                return (
                    f"value: {int(wrong.sum())} of {wrong.numel()} in result {position}, "
                    f"as at {at}: got {actual[at].item()}, expected {expected[at].item()}"
                )
        return None
