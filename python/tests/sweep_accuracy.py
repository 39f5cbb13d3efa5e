"""Prints each float32 function's largest error over all 2^32 inputs. See docs/numerics.md."""

import argparse
import math
import sys

import numpy
import torch

import fusejit
from generator.settings import host_targets

MOST_ULP = 4
BOUNDED = ["exp", "log", "tanh", "sigmoid", "erf", "sin", "cos", "expm1", "log1p", "sqrt"]
OTHERS = ["exp2", "log2", "log10", "rsqrt", "tan", "asin", "acos", "atan", "sinh", "cosh"]
OTHERS += ["asinh", "acosh", "atanh", "erfc", "lgamma"]
CHUNK = 1 << 16

# The largest error in units of the last place. A wrong special value is an infinite error.
ERROR = """
def error(actual: Tensor, exact: Tensor):
    # Rounding these two products leaves the leading bit as their difference.
    scaled = exact.abs().clamp(min=2.0**-126) * (2.0**52 + 1)
    spacing = (scaled - scaled * (1 - 2.0**-53)) * 2.0**-23
    rounded = exact.float()
    same = (actual == rounded) & (actual.signbit() == rounded.signbit())
    is_special = (exact == 0) | (~rounded.isfinite()) | (~actual.isfinite())
    missed = torch.where(same | (actual.isnan() & exact.isnan()), 0.0, float("inf"))
    return torch.where(is_special, missed, (actual - exact).abs() / spacing)

def largest(actual: Tensor, exact: Tensor):
    return error(actual, exact).amax()
"""


def compiled(source, name, target=None):
    unit = torch.jit.CompilationUnit()
    unit.define(source, {"torch": torch, "Tensor": torch.Tensor}.get)
    graph = getattr(unit, name).inlined_graph
    archive = torch._C._create_function_from_graph("forward", graph).save_to_buffer()
    return fusejit.load(archive, 1, target=target)


def sweep(function, stride=1):
    """For each target, the largest error and its input. `stride` skips chunks of inputs."""
    errors, largest = compiled(ERROR, "error"), compiled(ERROR, "largest")
    exact_of = compiled(f"def f(x):\n  return x.double().{function}()\n", "f")
    source = f"def f(x):\n  return x.{function}()\n"
    modules = {target: compiled(source, "f", target) for target in host_targets()}
    worst = dict.fromkeys(modules, (0.0, 0.0))
    offsets = numpy.arange(CHUNK, dtype=numpy.uint32)
    for first in range(0, 1 << 32, CHUNK * stride):
        inputs = (offsets + numpy.uint32(first)).view(numpy.float32)
        exact = exact_of(inputs)
        for target, module in modules.items():
            actual = module(inputs)
            if (error := float(largest(actual, exact))) > worst[target][0]:
                at = errors(actual, exact).argmax()
                confirm(function, inputs[at], actual[at], error)
                worst[target] = error, float(inputs[at])
    return worst


def confirm(function, x, actual, error):
    """fusejit measures itself, so each record is worked out again without it."""
    if math.isfinite(error):
        exact = getattr(torch.tensor(float(x), dtype=torch.float64), function)().item()
        spacing = 2.0 ** (max(math.frexp(exact)[1] - 1, -126) - 23)
        assert abs(abs(float(actual) - exact) / spacing - error) <= 1e-4 * max(error, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=BOUNDED + OTHERS)
    parser.add_argument("--stride", type=int, default=1, help="take one in so many chunks")
    options = parser.parse_args()
    failed = False
    for function in options.functions:
        worst = sweep(function, options.stride)
        cells = (f"{target} {error:.2f} at {x:.9g}" for target, (error, x) in worst.items())
        print(f"{function:8} {', '.join(cells)}", flush=True)
        failed |= function in BOUNDED and any(error > MOST_ULP for error, _ in worst.values())
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
