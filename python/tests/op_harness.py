"""Turns one-line Python expressions into models, and compares them with eager PyTorch."""

import pytest
import torch

import fusejit

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
DTYPES = [*FLOATS, torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]
FORMS = ["traced", "scripted", "printed"]
NAMES = {"torch": torch, "F": torch.nn.functional, "Tensor": torch.Tensor}


def cases(table):
    """The entries of a table, which newlines or ' | ' separate."""
    return [case.strip() for line in table.strip().splitlines() for case in line.split(" | ")]


def sample(dtype, *sizes):
    """Random values of both signs, with no zero to divide by except in bool."""
    if dtype.is_floating_point:
        return (torch.randn(sizes) * 2).to(dtype)
    if dtype == torch.bool:
        return torch.rand(sizes) < 0.5
    return (torch.randint(1, 128, sizes) * (torch.randint(2, sizes) * 2 - 1)).to(dtype)


class Program:
    """Statements that '; ' separates, the last of which is the result, over named inputs."""

    def __init__(self, text, inputs):
        *statements, result = text.split("; ")
        parameters = ", ".join(f"{name}: {type(value).__name__}" for name, value in inputs.items())
        body = "".join(f"    {line}\n" for line in [*statements, f"return {result}"])
        self.source = f"def program({parameters}):\n{body}"
        self.inputs = tuple(inputs.values())
        scope = {"__name__": __name__, **NAMES}
        exec(self.source, scope)
        self.eager = scope["program"]

    def load(self, folder, form, target=None):
        path = folder / ("model.ir" if form == "printed" else "model.pt")
        if form == "scripted":
            unit = torch.jit.CompilationUnit()
            unit.define(self.source, NAMES.get)
            unit.program.save(str(path))
        elif form == "traced":
            torch.jit.trace(self.eager, self.inputs, check_trace=False).save(str(path))
        else:
            traced = torch.jit.trace(self.eager, self.inputs, check_trace=False)
            path.write_text(str(traced.inlined_graph))
        return fusejit.load(path, 1, target=target, verify=True)

    def assert_agrees(self, module, *inputs):
        """The results must be within PyTorch's default tolerance, or else both must raise."""
        try:
            expected = self.eager(*inputs)
        except (RuntimeError, IndexError, TypeError, ValueError):
            with pytest.raises(fusejit.Error) as raised:
                module(*inputs)
            assert "internal error" not in str(raised.value)
            assert "uses ops that are not supported" not in str(raised.value)
            return
        torch.testing.assert_close(module(*inputs), expected, equal_nan=True)


def agree(folder, text, form="scripted", target=None, **inputs):
    program = Program(text, inputs)
    program.assert_agrees(program.load(folder, form, target), *program.inputs)


def refuse(folder, text, message, **inputs):
    program = Program(text, inputs)
    with pytest.raises(fusejit.Error, match=message):
        program.load(folder, "scripted")(*program.inputs)
