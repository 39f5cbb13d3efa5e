import subprocess

import numpy as np
import pytest
import torch

import fusejit
from harness import BUILD, run_python


def gate(x, y):
    return x.sigmoid() * y


@pytest.fixture
def inputs():
    return torch.randn(3, 20), torch.randn(20)


def test_one_output_is_bare_and_several_are_a_tuple(load, inputs):
    assert type(load(gate, *inputs)(*inputs)) is torch.Tensor
    several = load(lambda x, y: (x + y, x - y), *inputs)(*inputs)
    assert type(several) is tuple
    assert len(several) == 2


def test_load_takes_a_string(save, inputs):
    module = fusejit.load(str(save(gate, *inputs)), threads=1)
    torch.testing.assert_close(module(*inputs), gate(*inputs))


def test_load_refuses_bad_options(save, inputs):
    path = save(gate, *inputs)
    with pytest.raises(fusejit.Error, match="threads"):
        fusejit.load(path, threads=0)
    with pytest.raises(fusejit.Error, match="mmx"):
        fusejit.load(path, target="mmx")(*inputs)


def test_scalars_are_inputs(check):
    def scale(x: torch.Tensor, factor: float, shift: int):
        return x * factor + shift

    check(scale, torch.randn(5), 0.5, 3, script=True)


def test_bfloat16_cannot_go_to_numpy(load):
    module = load(lambda x: x.to(torch.bfloat16), torch.ones(2))
    with pytest.raises(fusejit.Error, match="NumPy has no bfloat16"):
        module(np.ones(2, np.float32))


def test_stats_count_what_was_compiled(load, inputs):
    module = load(gate, *inputs)
    assert module.stats() == {"compiles": 0, "kernels": 0, "cached_kernels": 0, "arena_bytes": 0}
    for _ in range(3):
        module(*inputs)
    assert (module.stats()["compiles"], module.stats()["kernels"]) == (1, 1)


def test_explain_shows_the_optimised_graph(load, inputs):
    assert load(gate, *inputs).explain(*inputs).count("= prim::FusionGroup") == 1


def test_explain_shows_every_stage(load, inputs):
    module = load(gate, *inputs)
    texts = {stage: module.explain(*inputs, after=stage) for stage in fusejit.stages()}
    assert all(texts.values())
    assert "aten::sigmoid" in texts["import"]
    assert "define " in texts["llvm"]
    with pytest.raises(fusejit.Error, match="lunch"):
        module.explain(*inputs, after="lunch")


def test_torch_is_never_imported(save):
    script = f"""
import contextlib, sys, numpy, fusejit
module = fusejit.load({str(save(lambda x: x.relu(), torch.ones(2)))!r})
module(numpy.ones(2, "float32"))
with contextlib.suppress(fusejit.Error):
    module(object())
print("torch" in sys.modules)
"""
    assert run_python("-c", script) == "False\n"


def exported_symbols(library):
    table = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    return [line.split()[-1] for line in table.splitlines()]


def test_llvm_stays_hidden():
    assert exported_symbols(fusejit._native.__file__) == ["PyInit__native"]
    symbols = exported_symbols(BUILD / "lib/libfusejit.so")
    assert symbols
    assert [symbol for symbol in symbols if "fusejit" not in symbol] == []
