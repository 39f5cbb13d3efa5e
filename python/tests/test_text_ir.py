"""What print(module.inlined_graph) shows runs, with its weights in a safetensors file beside it."""

import pytest
import torch
from safetensors.torch import save_file
from torch import nn, randn

import fusejit
from harness import ROOT, assert_matches_eager
from workloads import lstm_gates


@pytest.fixture
def program():
    inner = nn.Sequential(nn.LayerNorm(24), nn.Linear(24, 5))
    return nn.Sequential(nn.Linear(10, 24), nn.ReLU(), inner).eval()


def test_a_function_needs_no_weights(write_ir):
    inputs = randn(3, 40), randn(3, 40), randn(3, 10)
    path = write_ir(str(torch.jit.trace(lstm_gates, inputs).inlined_graph))
    assert_matches_eager(fusejit.load(path, verify=True), lstm_gates, *inputs)


def test_weights_come_from_the_state_dict(write_ir, program):
    path = write_ir(str(torch.jit.trace(program, randn(3, 10)).inlined_graph))
    save_file(program.state_dict(), path.with_suffix(".safetensors"))
    module = fusejit.load(path, verify=True)
    for rows in (3, 7):
        assert_matches_eager(module, program, randn(rows, 10))


@pytest.mark.parametrize(
    "retype",
    [
        pytest.param(lambda text: text.replace("\n", "\r\n"), id="crlf"),
        pytest.param(lambda text: text.replace("\n", " # note\r"), id="cr"),
        pytest.param(lambda text: "\ufeff" + text, id="byte-order-mark"),
        pytest.param(lambda text: text.replace(" ", "\t"), id="tabs"),
        pytest.param(lambda text: "# Größe\n\n" + text.replace("\n", " # (%a\n"), id="comments"),
        pytest.param(lambda text: text.replace("%input", "%入力é"), id="non-ascii"),
        pytest.param(str.rstrip, id="no-last-line-break"),
    ],
)
def test_text_as_people_save_it(tmp_path, program, retype):
    text = str(torch.jit.trace(program, randn(3, 10)).inlined_graph)
    assert retype(text) != text
    (folder := tmp_path / "my models é").mkdir()
    (folder / "a b.ir").write_bytes(retype(text).encode())
    save_file(program.state_dict(), folder / "a b.safetensors")
    assert_matches_eager(fusejit.load(folder / "a b.ir"), program, randn(3, 10))


def test_a_file_cannot_hold_the_compilers_unchecked_primitives(write_ir):
    view = "%y : Float(4) = fj::view[map=(d0 + 1000000)](%x)"
    with pytest.raises(fusejit.Error, match="not supported:\n  fj::view"):
        fusejit.load(write_ir(f"graph(%x : Float(4)):\n  {view}\n  return (%y)"))


def test_a_missing_weight_is_named(write_ir, program):
    path = write_ir(str(torch.jit.trace(program, randn(3, 10)).inlined_graph))
    weights = program.state_dict()
    del weights["2.1.bias"]
    save_file(weights, path.with_suffix(".safetensors"))
    with pytest.raises(fusejit.Error, match=r"2\.1\.bias"):
        fusejit.load(path, verify=True)(randn(3, 10))


def test_constants_without_values_load_but_do_not_run(write_ir, program):
    frozen = torch.jit.freeze(torch.jit.trace(program, randn(3, 10)))
    module = fusejit.load(write_ir(str(frozen.inlined_graph)), verify=True)
    with pytest.raises(fusejit.Error, match="value"):
        module(randn(3, 10))


def test_the_example_is_an_lstm_cell():
    cell = nn.LSTMCell(128, 256)
    x, h, c = randn(8, 128), randn(8, 256), randn(8, 256)
    module = fusejit.load(ROOT / "examples/lstm_cell/lstm_cell.ir", verify=True)
    result = module(x, h, c, cell.weight_ih, cell.weight_hh, cell.bias_ih + cell.bias_hh)
    torch.testing.assert_close(result, cell(x, (h, c)))


def test_a_printed_output_size_is_no_number_of_repeats(write_ir):
    def program(counts):
        return torch.repeat_interleave(counts, output_size=7)

    counts = torch.tensor([3, 0, 4])
    path = write_ir(str(torch.jit.script(program).graph))
    assert_matches_eager(fusejit.load(path), program, counts)
