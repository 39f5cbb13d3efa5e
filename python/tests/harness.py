"""Saves PyTorch programs, and compares what fusejit makes of them with eager PyTorch."""

import copy
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import fusejit

ROOT = Path(__file__).parents[2]
BUILD = Path(fusejit.__file__).parents[2]  # the build that the package under test comes from
PATIENCE_S = 200  # ends a child process that hangs


def run_python(*arguments):
    """Return what a fresh interpreter prints. It must exit cleanly."""
    environment = os.environ | {"PYTHONPATH": f"{BUILD}/python:{ROOT}/python/tests"}
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, env=environment, text=True, timeout=PATIENCE_S)


def identity_graph(type_name):
    """Text IR that returns its one input."""
    return f"graph(%value : {type_name}):\n  return (%value)\n"


def save(path, program, *inputs, script=False, freeze=False):
    """Trace or script a function or a module into `path`."""
    if isinstance(program, torch.nn.Module):
        program.eval()
    with torch.no_grad():
        if script:
            compiled = torch.jit.script(program)
        else:
            compiled = torch.jit.trace(program, inputs, check_trace=False, strict=False)
    (torch.jit.freeze(compiled) if freeze else compiled).save(str(path))
    return path


def expected_message(error):
    """What fusejit's message must say, so that an unrelated refusal does not pass."""
    if isinstance(error, IndexError):
        return "out of (range|bounds)"
    return "zero" if "ZeroDivision" in str(error) else re.escape(str(error))


def tensors(values):
    return [x for x in values if isinstance(x, torch.Tensor)]


@torch.no_grad()
def assert_matches_eager(module, program, *inputs, rtol=2e-5, atol=1e-5):
    """Both must give the same outputs and leave the same inputs, or raise the same error."""
    theirs, ours = copy.deepcopy(inputs), copy.deepcopy(inputs)  # keeps strides and aliases
    try:
        expected = program(*theirs)
    except (RuntimeError, ValueError, IndexError) as error:
        with pytest.raises(fusejit.Error, match="(?i)" + expected_message(error)):
            module(*ours)
        return
    tolerance = {"rtol": rtol, "atol": atol, "equal_nan": True}
    torch.testing.assert_close(module(*ours), expected, **tolerance)
    torch.testing.assert_close(tensors(ours), tensors(theirs), **tolerance)
