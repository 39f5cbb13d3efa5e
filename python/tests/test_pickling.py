"""Loading from memory, and pickles."""

import multiprocessing
import os
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from torch.testing import assert_close

import fusejit

X = torch.ones(2, 4)
TEXT = """graph(%x : Tensor):
  %w : Tensor = prim::Constant[value=<Tensor>]()
  %y : Tensor = aten::linear(%x, %w)
  return (%y)"""


def write(path, weight):
    """A model of `x @ weight.T`. ONNX and text IR keep the weight in a second file."""
    layer = torch.nn.Linear(4, 4, bias=False)
    layer.weight.data = weight
    if path.suffix == ".pt":
        torch.jit.trace(layer, X).save(path)
    elif path.suffix == ".pt2":
        torch.export.save(torch.export.export(layer, (X,)), path)
    elif path.suffix == ".ir":
        path.write_text(TEXT)
        path.with_suffix(".safetensors").write_bytes(safetensors.torch.save({"w": weight}))
    else:
        model = onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["" : 17]>'
            "g (float[2, 4] x) => (float[2, 4] y) { y = Gemm <transB = 1> (x, w) }"
        )
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight.numpy(), "w"))
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], "w.bin")
        model.graph.initializer[0].ClearField("raw_data")
        path.write_bytes(model.SerializeToString())
        path.with_name("w.bin").write_bytes(weight.numpy().tobytes())


@pytest.fixture(params=["pt", "pt2", "onnx", "ir"])
def path(request, tmp_path):
    path = tmp_path / f"model.{request.param}"
    write(path, torch.eye(4) * 3)
    return path


def test_loads_from_memory(path):
    contents = path.read_bytes()
    path.unlink()
    assert_close(fusejit.load(contents, origin=path)(X), X * 3)
    with pytest.raises(fusejit.Error, match="<memory>"):
        fusejit.load(contents[: len(contents) // 2])


def test_memory_without_an_origin_reads_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "model.onnx", torch.eye(4))
    with pytest.raises(fusejit.Error, match="needs an origin"):
        fusejit.load((tmp_path / "model.onnx").read_bytes())


def test_text_ir_copies_given_weights():
    weight = np.eye(4, dtype=np.float32)
    module = fusejit.load(TEXT.encode(), weights={"w": weight})
    weight[:] = 0
    assert_close(module(X), X)
    with pytest.raises(fusejit.Error, match="loaded from bytes"):
        pickle.dumps(module)


def test_a_pickle_outlives_the_files(path):
    module = fusejit.load(path)
    for file in path.parent.iterdir():
        file.unlink()
    write(path, torch.eye(4))
    for _ in range(2):
        module = pickle.loads(pickle.dumps(module))
        assert_close(module(X), X * 3)


@pytest.mark.parametrize("keeps_time", [False, True])
def test_files_overwritten_in_place_are_an_error(path, keeps_time):
    module = fusejit.load(path)
    times = {file: file.stat().st_mtime_ns for file in path.parent.iterdir()}
    write(path, torch.eye(4))
    for file, time in times.items():
        os.utime(file, ns=(time, time if keeps_time else time + 10**9))
    with pytest.raises(fusejit.Error, match="changed"):
        pickle.loads(pickle.dumps(module))


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.count = 0

    def forward(self, x):
        return x

    @torch.jit.export
    def step(self) -> int:
        self.count += 1
        return self.count


def test_the_method_is_kept_and_state_starts_again(save):
    step = fusejit.load(save(Counter(), script=True)).method("step").with_new_state()
    assert [step(), step(), pickle.loads(pickle.dumps(step))()] == [1, 2, 1]


@pytest.mark.parametrize("start", ["spawn", "fork"])
def test_multiprocessing_with_a_host_op(write_ir, start):
    text = "graph(%x : Tensor):\n  %y : Tensor = my::negate(%x)\n  return (%y)"
    negate = fusejit.HostOp("my::negate(Tensor x) -> Tensor", np.negative)
    module = fusejit.load(write_ir(text), host_ops=iter([negate]))
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        assert pool.submit(module, np.ones(2)).result().tolist() == [-1, -1]
