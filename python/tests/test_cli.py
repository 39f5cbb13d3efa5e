import collections
import json
import os
import re
import resource
import signal
import subprocess

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from harness import BUILD, ROOT, identity_graph

X = np.arange(6, dtype=np.float32).reshape(2, 3)
Y = np.array([5, -1, 2], np.int64)

PAIR = """graph(%x : Float(2, 3), %y : Long(3)):
  %pair : (Tensor, Tensor) = prim::TupleConstruct(%x, %y)
  return (%pair)
"""


@pytest.fixture(autouse=True)
def _files(tmp_path):
    (tmp_path / "pair.ir").write_text(PAIR)
    np.save(tmp_path / "x.npy", np.asfortranarray(X).astype(">f4"))
    np.save(tmp_path / "y.npy", Y)
    save_file({"x": X, "y": Y}, tmp_path / "named.safetensors")
    save_file({"first": X, "second": Y}, tmp_path / "other.safetensors")
    save_file({"anything": Y}, tmp_path / "single.safetensors")


@pytest.fixture
def run_pair(cli, tmp_path):
    def run_pair(*arguments):
        cli("run", "pair.ir", *arguments, "-o", "out.safetensors")
        outputs = load_file(tmp_path / "out.safetensors")
        return outputs["output.0"], outputs["output.1"]

    return run_pair


@pytest.mark.parametrize(
    "inputs",
    [
        "x.npy y.npy",
        "y=y.npy x.npy",
        "named.safetensors",
        "x.npy single.safetensors",
        "other.safetensors:first y=other.safetensors:second",
    ],
)
def test_inputs_from_files(run_pair, inputs):
    x, y = run_pair(*inputs.split())
    np.testing.assert_array_equal(x, X, strict=True)
    np.testing.assert_array_equal(y, Y, strict=True)


def test_outputs_to_npy_files(cli, tmp_path):
    cli("run", "pair.ir", "-o", "a.npy", "x.npy", "y.npy", "--output", "b.npy", "--threads", 1)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), X, strict=True)
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), Y, strict=True)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("array", [X, X.astype(">f4"), np.asfortranarray(X)], ids=["c", "big", "f"])
def test_npy_files_of_every_form_at_paths_with_spaces(cli, tmp_path, array, version):
    (folder := tmp_path / "my files é").mkdir()
    with (folder / "a b.npy").open("wb") as file:
        np.lib.format.write_array(file, array, (version, 0))
    (folder / "a b.ir").write_text(identity_graph("Tensor"))
    cli("run", folder / "a b.ir", folder / "a b.npy", "-o", folder / "c d.npy")
    np.testing.assert_array_equal(np.load(folder / "c d.npy"), X, strict=True)


def test_the_name_of_an_output_is_never_a_path(cli, write_ir, tmp_path):
    (folder := tmp_path / "out").mkdir()
    model = write_ir(r"""graph(%x : Tensor):
      %key : str = prim::Constant[value="/../a\"b"]()
      %all : Dict(str, Tensor) = prim::DictConstruct(%key, %x)
      return (%all)""")
    before = set(tmp_path.rglob("*"))
    cli("run", model, "y.npy", "-o", folder / "all.safetensors")
    assert set(tmp_path.rglob("*")) - before == {folder / "all.safetensors"}
    assert list(load_file(folder / "all.safetensors")) == ['output./../a"b']


def test_a_replaced_output_keeps_its_permissions(cli, tmp_path):
    (private := tmp_path / "named.safetensors").chmod(0o640)
    cli("run", "pair.ir", "x.npy", "y.npy", "-o", private)
    assert sorted(load_file(private)) == ["output.0", "output.1"]
    assert private.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("target", ["named.safetensors", "new.safetensors"])
def test_an_output_is_written_through_a_link(cli, tmp_path, target):
    (link := tmp_path / "link.safetensors").symlink_to(target)
    cli("run", "pair.ir", "x.npy", "y.npy", "-o", link)
    assert link.is_symlink()
    np.testing.assert_array_equal(load_file(tmp_path / target)["output.1"], Y)


def test_a_model_cannot_steer_the_terminal(cli, write_ir):
    model = write_ir(r"""graph(%x : Tensor):
      %key : str = prim::Constant[value="\033[2J"]()
      %all : Dict(str, Tensor) = prim::DictConstruct(%key, %x)
      return (%all)""")
    assert cli("run", model, "y.npy").startswith(r"output.\x1b[2J: ")


def run_with_small_files(tmp_path, *arguments, **streams):
    """Writing past a file's first 64 bytes fails, as on a full disk."""

    def cap():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))

    command = [BUILD / "bin/fusejit", "run", "pair.ir", "x.npy", "y.npy", *arguments]
    result = subprocess.run(
        command, cwd=tmp_path, preexec_fn=cap, stderr=subprocess.PIPE, **streams
    )
    assert result.returncode == 1
    return result.stderr.decode()


def test_an_output_that_cannot_be_finished_leaves_the_old_file(tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "cannot write the file" in run_with_small_files(tmp_path, "-o", "named.safetensors")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_printing_that_fails_is_an_error(tmp_path):
    with (tmp_path / "printed").open("w") as file:
        assert "cannot write the output" in run_with_small_files(tmp_path, stdout=file)


def test_outputs_are_summarised(cli, tmp_path):
    np.save(tmp_path / "x.npy", np.where(X == 1, np.nan, X))
    assert cli("run", "pair.ir", "x.npy", "y.npy").splitlines() == [
        "output.0: float32[2, 3]  [0, nan, 2, 3, ...]  min 0  max 5  mean 2.8  NaNs 1",
        "output.1: int64[3]  [5, -1, 2]",
    ]


@pytest.mark.parametrize(
    ("type_name", "literal", "printed"),
    [
        ("int", "-3", "output: -3\n"),
        ("float", ".5", "output: 0.5\n"),
        ("float", "-inf", "output: -inf\n"),
        ("bool", "True", "output: True\n"),
        ("int?", "None", "output: None\n"),
        ("str", '"a=b"', "output: a=b\n"),
        ("int[]", "[4,5]", "output.0: 4\noutput.1: 5\n"),
    ],
)
def test_literals(cli, write_ir, type_name, literal, printed):
    assert cli("run", write_ir(identity_graph(type_name)), literal) == printed


def test_random_inputs_follow_their_specs(run_pair):
    x, y = run_pair("float32[40,50]:-1..0.5", "int64[200]:3..6")
    assert (x.dtype, x.shape) == (np.float32, (40, 50))
    assert -1 <= x.min() < -0.9 < 0.4 < x.max() < 0.5
    assert set(y) == {3, 4, 5}


def test_default_inputs_follow_the_recorded_shapes_and_the_seed(run_pair):
    x, y = run_pair("--seed", 1)
    assert (x.dtype, x.shape, y.dtype, y.shape) == (X.dtype, X.shape, Y.dtype, Y.shape)
    assert np.array_equal(x, run_pair("--seed", 1)[0])
    assert not np.array_equal(x, run_pair("--seed", 2)[0])


def test_default_inputs_need_recorded_shapes(cli, write_ir):
    assert "no shape for input 'value'" in cli(
        "run", write_ir(identity_graph("Tensor")), fails=True
    )


def test_bench_reports_its_times(cli):
    report = cli("bench", "pair.ir", "--seconds", 0)
    labels = re.findall(r"^(\w[\w ]*?) +[\d.]+ [mu]?s$", report, re.MULTILINE)
    assert labels == ["load", "first result", "min", "median", "p90", "p99"]


def test_explain_shows_a_stage(cli):
    cell = ROOT / "examples/lstm_cell/lstm_cell.ir"
    assert "prim::FusionGroup" in cli("explain", cell)
    assert "aten::sigmoid" in cli("explain", cell, "--after", "import")
    assert "define " in cli("explain", cell, "--after", "llvm")


def test_the_first_example_runs():
    environment = os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}
    printed = subprocess.check_output([ROOT / "examples/lstm_cell/run"], env=environment, text=True)
    assert "output.1: float32[8, 256]" in printed


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("", "subcommand"),
        ("run", "MODEL"),
        ("run absent.pt", "absent.pt"),
        ("run pair.ir --fast", "--fast: unknown option"),
        ("run pair.ir --threads 0", "--threads"),
        ("run pair.ir --target mmx", "mmx"),
        ("explain pair.ir --after lunch", "lunch"),
        ("run pair.ir x.npy", "input"),
        ("run pair.ir y=y.npy", "input 'x' is missing"),
        ("run pair.ir x.npy named.safetensors", "input 'x' is given twice"),
        ("run pair.ir other.safetensors", "its inputs are 'x', 'y'"),
        ("run pair.ir other.safetensors:third", "no tensor is named 'third'"),
        ("run pair.ir x=other.safetensors", "pick a tensor"),
        ("run pair.ir absent.npy y.npy", "absent.npy"),
        ("run pair.ir x.txt y.npy", "x.txt: expected a .npy"),
        ("run pair.ir float32[2,x] y.npy", "'x' is not an integer"),
        ("run pair.ir float32[2,-3] y.npy", "negative size"),
        ("run pair.ir float32[2 y.npy", "expected a form"),
        ("run pair.ir x.npy int8[3]:0..1000", "does not fit int8"),
        ("run pair.ir -o only.npy", "the model has 2"),
        ("run pair.ir -o same.npy -o ./same.npy", "two outputs cannot go to one file"),
        pytest.param(f"run pair.ir {'[' * 50_000}{']' * 50_000}", "nesting is deeper", id="deep"),
        ("run pair.ir -o absent/out.safetensors", "cannot write"),
    ],
)
def test_errors(cli, arguments, reason):
    assert reason in cli(*arguments.split(), fails=True)


def test_profile_and_trace(cli, save, tmp_path):
    layers = torch.nn.ModuleDict({"é<b>": torch.nn.Linear(300, 400), "gate": torch.nn.Tanh()})
    model = save(torch.nn.Sequential(collections.OrderedDict(layers)), torch.ones(10, 300))
    printed = cli("bench", model, "--seconds", 0, "--profile", "--trace", "trace.json")
    assert re.search(r"100.0% +1 .* matmul add tanh -> float32\[10, 400\]\n.*aten::linear", printed)
    (event,) = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert event["args"]["flops"] == 10 * 400 * (2 * 300 + 2)
    assert "é<b> (aten::linear)" in event["args"]["from"][0]
    assert event["dur"] > 0
