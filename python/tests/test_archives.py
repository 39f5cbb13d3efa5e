"""What archives from production hold besides code and weights."""

import inspect
import pickle
import re
import zipfile

import pytest
import torch
from torch import Tensor, nn

import fusejit


def rewritten(path, change):
    """A copy of an archive in which change(name, contents) gives each record, or None for none."""
    copy = path.with_name("changed.pt")
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            if (contents := change(name, source.read(name))) is not None:
                target.writestr(name, contents)
    return copy


def place_of(function, text):
    """A pattern for the file and line at which `function` has `text`."""
    lines, first = inspect.getsourcelines(function)
    offset = next(index for index, line in enumerate(lines) if text in line)
    return re.escape(f"{__file__}:{first + offset}")


class Picky(nn.Module):
    def forward(self, x, y):
        if x.dim() > 2:
            raise ValueError("too many dimensions")
        return torch.relu(
            x @ y,
        )


class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Picky()

    def forward(self, x, y):
        return self.inner(x, y)


def test_a_raise_names_its_line(load):
    with pytest.raises(fusejit.Error, match=place_of(Picky.forward, "raise") + ": inner.*too many"):
        load(Outer(), script=True)(torch.ones(1, 1, 1), torch.ones(1, 1))


@pytest.mark.parametrize("script", [False, True])
def test_an_op_names_its_line(load, script):
    module = load(Outer(), torch.ones(2, 2), torch.ones(2, 2), script=script)
    with pytest.raises(fusejit.Error, match=place_of(Picky.forward, "@") + r": inner \(aten::matm"):
        module(torch.ones(2, 3), torch.ones(2, 2))


@pytest.mark.parametrize("records", [None, b"", b"\x80\x02K\x01\x85.", b"\x80\x02cos\nname\n."])
def test_odd_debug_records_are_ignored(save, records):
    path = save(Outer(), script=True)
    path = rewritten(path, lambda name, old: records if name.endswith("debug_pkl") else old)
    with pytest.raises(fusejit.Error, match=r"changed.pt: inner .*too many"):
        fusejit.load(path)(torch.ones(1, 1, 1), torch.ones(1, 1))


@torch.jit.script
class Offset:
    def __init__(self, by: int):
        self.by = by


class Restored(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.randn(4, 4)
        self.offset = Offset(1)
        self.offsets = [Offset(2)]
        self.calls = 0

    @torch.jit.export
    def __getstate__(self):
        return self.weight.t(), self.offset, self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[Tensor, Offset, bool]):
        self.weight = state[0] * 2
        self.offset = state[1]
        self.offsets = [Offset(state[1].by + 5)]
        self.training = state[2]
        self.calls = 10

    def forward(self, x):
        self.calls += 1
        return x @ self.weight + self.calls + self.offset.by * self.offsets[0].by


@pytest.mark.parametrize("nested", [False, True])
def test_setstate(save, nested):
    path = save(nn.Sequential(Restored(), Restored()) if nested else Restored(), script=True)
    ours, theirs = fusejit.load(path, verify=True), torch.jit.load(path)
    for x in torch.randn(2, 3, 4):
        torch.testing.assert_close(ours(x), theirs(x))


def test_check_passes_a_model_with_setstate(save, cli):
    assert "unsupported" not in cli("check", save(Restored(), script=True))


class Endless(nn.Module):
    @torch.jit.export
    def __getstate__(self):
        return [1], self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[list[int], bool]):
        while state[0][0] > 0:
            state[0][0] = state[0][0] % 5 + 1
        self.training = state[1]

    def forward(self, x):
        return x


def test_setstate_cannot_run_for_ever(save):
    with pytest.raises(fusejit.Error, match=r"__setstate__.*limit of 2000000 steps"):
        fusejit.load(save(Endless(), script=True))


def test_a_pickle_cannot_run_code(save, tmp_path):
    class Writer:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    with zipfile.ZipFile(path := save(torch.nn.Tanh(), torch.ones(3))) as archive:
        records = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in records.items():
            archive.writestr(name, pickle.dumps(Writer(), 2) if name.endswith("data.pkl") else data)
    with pytest.raises(fusejit.Error, match=r"refers to '_?io\.open'"):
        fusejit.load(path)
    assert not (tmp_path / "written").exists()


def test_extra_files(tmp_path):
    files = {"labels.txt": b"cat\ndog", "blob": b"\xff\x00"}
    torch.jit.save(torch.jit.script(nn.ReLU()), tmp_path / "model.pt", _extra_files=files)
    assert fusejit.load(tmp_path / "model.pt").extra_files == files


def test_code_for_a_gpu_runs_on_the_cpu(load):
    def program(x: Tensor):
        return x.to("cuda") + torch.ones(2, device="cuda:1")

    torch.testing.assert_close(load(program, script=True)(torch.ones(2)), torch.full((2,), 2.0))


def test_an_old_division_truncates(save):
    def program(a: Tensor, b: Tensor):
        return torch.div(a, b)

    path = save(program, script=True)
    path = rewritten(path, lambda name, old: b"3\n" if name.endswith("/version") else old)
    inputs = torch.tensor([7, -7]), torch.tensor([2, 2])
    torch.testing.assert_close(fusejit.load(path)(*inputs), torch.tensor([3, -3]))


def test_mkldnn_is_refused(tmp_path):
    compiled = torch.jit.optimize_for_inference(torch.jit.script(nn.Conv2d(2, 2, 1).eval()))
    compiled.save(tmp_path / "model.pt")
    with pytest.raises(fusejit.Error, match="optimised for MKLDNN"):
        fusejit.load(tmp_path / "model.pt")


def test_quantisation_is_refused(save):
    program = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(4, 4)))
    with pytest.raises(fusejit.Error, match="quantised models"):
        fusejit.load(save(program, script=True))
